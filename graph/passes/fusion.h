#pragma once

#include <vector>

#include "reel/core/ir/function.h"

namespace reel::internal {

// The numbers of the nodes that make one step, in their order. Several are either all elementwise,
// or are elementwise ops and the alike reductions that they feed. A view is alone in its list.
using FusedNodes = SmallVector<int, 4>;

// Every node of the graph in one list, with the lists in an order in which they can run.
std::vector<FusedNodes> fuse_loops(const Function& graph);

// The shape over which an elementwise op or a reduction loops.
const Shape& loop_shape(const Function& graph, const Node& node);

// For each value, whether it is better stored dense than in the memory order of its inputs.
std::vector<bool> find_dense_values(const Function& graph);

}  // namespace reel::internal
