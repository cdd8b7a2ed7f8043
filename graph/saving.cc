#include "reel/graph/saving.h"

namespace reel::internal {

Tensor present_value(const Function& graph, const VariableSlot& slot) {
  Tensor value = slot.variable.value();
  if (type_of(value) != graph.type(slot.before)) {
    fail(ErrorKind::kDTypeMismatch, "cannot save the graph: Variable \"", slot.name, "\" was ",
         graph.type(slot.before), " when it was recorded, and is now ", type_of(value));
  }
  return value;
}

}  // namespace reel::internal
