#include "CallTable.h"

#include <map>

namespace ingot {

CallTable buildCallTable(const TableLoop &loop,
                         function_ref<const void *(const Kernel &)> getFunction) {
  CallTable table;
  std::map<std::vector<const void *>, int64_t> siteIndices;
  std::vector<int64_t> callSites;
  for (const Instruction &instruction : loop.body) {
    const Kernel &kernel = *instruction.as<Kernel>();
    const SmallVector<const BufferView *> views = kernel.getViews();
    std::vector<const void *> key = {getFunction(kernel)};
    for (const BufferView *view : views)
      key.push_back(view->buffer);
    auto [entry, isNew] = siteIndices.try_emplace(key, table.sites.size());
    if (isNew)
      table.sites.push_back({&kernel, SmallVector<bool>(views.size(), false)});
    callSites.push_back(entry->second);
    CallTable::Site &site = table.sites[entry->second];
    for (auto [varies, view, first] :
         llvm::zip_equal(site.hasVaryingOffset, views, site.kernel->getViews()))
      varies |= view->offset != first->offset;
  }

  std::vector<int64_t> values;
  for (auto [instruction, siteIndex] : llvm::zip_equal(loop.body, callSites)) {
    values.push_back(siteIndex);
    for (auto [varies, view] :
         llvm::zip_equal(table.sites[siteIndex].hasVaryingOffset, instruction.getViews()))
      if (varies)
        values.push_back(view->getByteOffset());
  }
  values.push_back(std::ssize(table.sites));
  const int64_t maxValue = *llvm::max_element(values);
  const ElemType type = maxValue <= UINT16_MAX   ? ElemType::U16
                        : maxValue <= UINT32_MAX ? ElemType::U32
                                                 : ElemType::I64;
  table.entries = Tensor(type, {std::ssize(values)});
  for (auto [index, value] : llvm::enumerate(values))
    table.entries.set(index, Scalar(type, value));
  return table;
}

} // namespace ingot
