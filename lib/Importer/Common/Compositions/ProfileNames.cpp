#include "Common/Compositions/ProfileNames.h"

#include "llvm/ADT/SmallPtrSet.h"

namespace ingot::importer::compose {

Node *setProfileName(Node *x, StringRef name, const Twine &role) {
  if (x->tensorName.empty() && x->elem() == ElemType::F32 && !x->constant())
    x->tensorName = (name + "#" + role).str();
  return x;
}

static bool isViewOfConstant(const Node *x) {
  while (x->tensorName.empty() && (x->is<op::View>() || x->is<op::Reshape>()))
    x = x->operand(0);
  return x->constant();
}

void assignProfileNames(ArrayRef<Node *> results, ArrayRef<Node *> operands, StringRef name) {
  llvm::SmallPtrSet<Node *, 16> seen(llvm::from_range, operands);
  seen.insert(nullptr);
  SmallVector<Node *> pending(llvm::reverse(results));
  for (int64_t count = 0; !pending.empty();) {
    Node *node = pending.pop_back_val();
    if (!seen.insert(node).second)
      continue;
    llvm::append_range(pending, llvm::reverse(node->operands()));
    if (!node->is<op::Conv>() && !node->is<op::MatMul>())
      continue;
    std::string suffix = count++ == 0 ? "" : std::to_string(count);
    const std::pair<Node *, const char *> roles[] = {
        {node->operand(0), "input"}, {node->operand(1), "weights"}, {node, "product"}};
    for (auto [x, role] : roles)
      if (!llvm::is_contained(results, x) && !isViewOfConstant(x))
        setProfileName(x, name, role + suffix);
  }
}

} // namespace ingot::importer::compose
