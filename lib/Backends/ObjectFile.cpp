#include "ObjectFile.h"

#include "ingot/Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/CommonConfig.h"
#include "llvm/ObjCopy/ELF/ELFConfig.h"
#include "llvm/ObjCopy/ELF/ELFObjcopy.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Object/Wasm.h"

namespace ingot {

using llvm::object::ObjectFile;
using llvm::object::SectionRef;
using llvm::object::SymbolRef;

static Expected<std::unique_ptr<ObjectFile>> parseObjectFile(ArrayRef<char> object) {
  return ObjectFile::createObjectFile({StringRef(object.data(), object.size()), "bundle"});
}

Expected<ObjectFileInfo> inspectObjectFile(ArrayRef<char> object) {
  std::unique_ptr<ObjectFile> file = INGOT_TRY(parseObjectFile(object));
  ObjectFileInfo info;
  for (const SectionRef &section : file->sections()) {
    const auto bytes = static_cast<int64_t>(section.getSize());
    info.codeBytes += section.isText() ? bytes : 0;
    info.readOnlyBytes += section.isBerkeleyText() ? bytes : 0;
  }
  for (const SymbolRef &symbol : file->symbols()) {
    StringRef name = INGOT_TRY(symbol.getName());
    // The linker defines the offset table.
    if ((INGOT_TRY(symbol.getFlags()) & SymbolRef::SF_Undefined) && !name.empty() &&
        name != "_GLOBAL_OFFSET_TABLE_")
      info.undefinedSymbols.push_back(name.str());
  }
  return info;
}

static Expected<StringRef> getSymbolData(const ObjectFile &file, const SymbolRef &symbol) {
  // WebAssembly has one data section, in which a header precedes each segment.
  if (const auto *wasm = llvm::dyn_cast<llvm::object::WasmObjectFile>(&file)) {
    const llvm::wasm::WasmDataReference &location = wasm->getWasmSymbol(symbol).Info.DataRef;
    return llvm::toStringRef(wasm->dataSegments()[location.Segment].Data.Content)
        .drop_front(location.Offset);
  }
  const SectionRef section = *INGOT_TRY(symbol.getSection());
  const uint64_t offset = INGOT_TRY(symbol.getAddress()) - section.getAddress();
  return INGOT_TRY(section.getContents()).drop_front(offset);
}

Expected<MutableArrayRef<char>> findSymbolData(MutableArrayRef<char> object, StringRef name) {
  std::unique_ptr<ObjectFile> file = INGOT_TRY(parseObjectFile(object));
  for (const SymbolRef &symbol : file->symbols()) {
    if (INGOT_TRY(symbol.getType()) != SymbolRef::ST_Data || INGOT_TRY(symbol.getName()) != name)
      continue;
    const StringRef data = INGOT_TRY(getSymbolData(*file, symbol));
    return object.slice(data.data() - object.data(), data.size());
  }
  llvm::reportFatalInternalError("the object has no data symbol " + name);
}

Expected<SmallVector<char, 0>> removeElfSection(ArrayRef<char> object, StringRef name) {
  namespace objcopy = llvm::objcopy;
  std::unique_ptr<ObjectFile> file = INGOT_TRY(parseObjectFile(object));
  objcopy::CommonConfig config;
  INGOT_TRY(config.ToRemove.addMatcher(objcopy::NameOrPattern::create(
      name, objcopy::MatchStyle::Literal, [](Error error) { return error; })));
  SmallVector<char, 0> result;
  llvm::raw_svector_ostream out(result);
  INGOT_TRY(objcopy::elf::executeObjcopyOnBinary(
      config, {}, llvm::cast<llvm::object::ELFObjectFileBase>(*file), out));
  return result;
}

} // namespace ingot
