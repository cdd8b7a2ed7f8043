#pragma once

#include "reel/core/ir/function.h"

namespace reel::internal {

// The Variable's value, for saving. Throws if it has been converted since the graph was recorded.
Tensor present_value(const Function& graph, const VariableSlot& slot);

}  // namespace reel::internal
