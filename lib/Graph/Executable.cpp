#include "ingot/Graph/Executable.h"

#include "ingot/Support/Error.h"

namespace ingot {

Error toError(RunStatus status) {
  switch (status) {
  case RunStatus::Success:
    return Error::success();
  case RunStatus::IndexOutOfRange:
    return makeError("an index is outside the tensor that it selects from; check the model's "
                     "integer inputs, such as token ids");
  case RunStatus::TooManyIterations:
    return makeError("a loop needs more iterations than the capacity of its outputs; give it a "
                     "constant trip count");
  }
  llvm_unreachable("unknown status");
}

} // namespace ingot
