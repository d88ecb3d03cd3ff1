#include "ingot/Data/Npy.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

namespace ingot {
namespace {

constexpr llvm::StringLiteral magic = "\x93NUMPY";
constexpr size_t maxRank = 64;

struct TypeCode {
  StringRef code;
  ElemType elem;
};

constexpr TypeCode typeCodes[] = {
    {"b1", ElemType::Bool}, {"i1", ElemType::I8},  {"u1", ElemType::U8},  {"i2", ElemType::I16},
    {"u2", ElemType::U16},  {"i4", ElemType::I32}, {"u4", ElemType::U32}, {"i8", ElemType::I64},
    {"u8", ElemType::U64},  {"f2", ElemType::F16}, {"f4", ElemType::F32}, {"f8", ElemType::F64}};

Error makeHeaderError() {
  return makeError("the .npy header is damaged; save the array again with numpy.save");
}

/// The text that follows `key` in the header, which is a Python dictionary.
Expected<StringRef> findHeaderValue(StringRef header, StringRef key) {
  size_t offset = header.find(key);
  if (offset == StringRef::npos)
    return makeHeaderError();
  return header.drop_front(offset + key.size())
      .drop_while([](char c) { return c != ':'; })
      .ltrim(": ");
}

Error parseElemType(StringRef value, NpyLayout &layout) {
  StringRef descriptor =
      value.ltrim("'\"").take_until([](char c) { return c == '\'' || c == '"'; });
  layout.bigEndian = descriptor.starts_with(">");
  for (const TypeCode &typeCode : typeCodes) {
    if (typeCode.code == descriptor.ltrim("<>|=")) {
      layout.type.elem = typeCode.elem;
      return Error::success();
    }
  }
  return makeError("the array holds '{0}' elements, which are not plain numbers; convert it with "
                   "astype(numpy.float32) before saving",
                   descriptor);
}

Expected<Shape> parseShape(StringRef value) {
  if (!value.consume_front("("))
    return makeHeaderError();
  Shape shape;
  while (!(value = value.ltrim(" ,L")).starts_with(")"))
    if (value.consumeInteger(10, shape.emplace_back()) || shape.size() > maxRank)
      return makeHeaderError();
  INGOT_TRY(checkShape(shape));
  return shape;
}

} // namespace

bool isNpy(StringRef bytes) { return bytes.starts_with(magic); }

Tensor NpyLayout::decode(const char *elements) const {
  TensorType stored = type;
  if (fortranOrder)
    std::ranges::reverse(stored.shape);
  Tensor tensor = Tensor::fromBytes(stored, elements);
  std::byte *begin = tensor.data(), *end = begin + type.bytes();
  if (int64_t width = getByteSize(type.elem); bigEndian)
    for (std::byte *element = begin; element != end; element += width)
      std::reverse(element, element + width);
  if (type.elem == ElemType::Bool)
    std::replace_if(begin, end, [](std::byte value) { return value > std::byte{1}; }, std::byte{1});
  if (!fortranOrder)
    return tensor;
  return tensor.transposed(Shape(llvm::reverse(getAllAxes(type.rank()))));
}

Expected<NpyLayout> parseNpyLayout(StringRef bytes) {
  if (bytes.starts_with("PK"))
    return makeError("this is a .npz or another zip archive; save one array with numpy.save");
  if (!isNpy(bytes))
    return makeError("this is not a .npy file; save the array with numpy.save");
  if (bytes.size() < 12)
    return makeHeaderError();
  namespace endian = llvm::support::endian;
  bool isVersion1 = bytes[6] == 1;
  size_t start = isVersion1 ? 10 : 12;
  size_t length =
      isVersion1 ? endian::read16le(bytes.data() + 8) : endian::read32le(bytes.data() + 8);
  if (start + length > bytes.size())
    return makeHeaderError();
  StringRef header = bytes.substr(start, length);

  NpyLayout layout;
  layout.offset = start + length;
  INGOT_TRY(parseElemType(INGOT_TRY(findHeaderValue(header, "descr")), layout));
  layout.fortranOrder = INGOT_TRY(findHeaderValue(header, "fortran_order")).starts_with("True");
  layout.type.shape = INGOT_TRY(parseShape(INGOT_TRY(findHeaderValue(header, "shape"))));
  int64_t availableBytes = bytes.size() - layout.offset;
  if (availableBytes < layout.type.bytes())
    return makeError("the file is truncated: {0} needs {1} bytes, but only {2} are there; save or "
                     "copy it again",
                     layout.type, layout.type.bytes(), availableBytes);
  if (isNpy(bytes.drop_front(layout.offset + layout.type.bytes())))
    return makeError("the file holds several arrays; join them with numpy.stack and save that");
  return layout;
}

Expected<Tensor> parseNpy(StringRef bytes) {
  NpyLayout layout = INGOT_TRY(parseNpyLayout(bytes));
  return layout.decode(bytes.data() + layout.offset);
}

void writeNpyHeader(raw_ostream &out, const TensorType &type) {
  const TypeCode *typeCode =
      llvm::find_if(typeCodes, [&](const TypeCode &entry) { return entry.elem == type.elem; });
  std::string header = getByteSize(type.elem) == 1 ? "{'descr': '|" : "{'descr': '<";
  header += typeCode->code.str() + "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : type.shape)
    header += std::to_string(extent) + ", ";
  header += ")}";
  // The elements start at a multiple of 64.
  constexpr int64_t prefixBytes = 10;
  header.resize(roundUp(prefixBytes + header.size() + 1, 64) - prefixBytes, ' ');
  header.back() = '\n';
  out << magic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(out, header.size(), llvm::endianness::little);
  out << header;
}

void writeNpy(raw_ostream &out, const Tensor &tensor) {
  if (tensor.elem() == ElemType::BF16)
    return writeNpy(out, tensor.cast(ElemType::F32));
  writeNpyHeader(out, tensor.type());
  out << tensor.bytes();
}

} // namespace ingot
