#pragma once

#include <optional>
#include <vector>

#include "reel/core/ir/function.h"

// A value is steady if it is made of constants and of Variables that the graph does not write, as
// the weights of a model are while it predicts. It then stays the same from one call to the next.
namespace reel::internal {

// For each value, whether it is steady and takes little more memory than what it is made of.
std::vector<bool> find_steady_values(const Function& graph);

// Makes further inputs of the steady tensors that an optimised graph would compute in each call.
// Returns a Function that has them as its outputs, if there are any.
std::optional<Function> take_out_steady_work(Function& graph);

}  // namespace reel::internal
