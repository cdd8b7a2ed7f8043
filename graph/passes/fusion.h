#pragma once

#include <vector>

#include "reel/core/ir/function.h"

namespace reel::internal {

// For each node, the node whose step computes it: itself, or the elementwise op or reduction that
// it is fused into.
std::vector<int> find_fusion_roots(const Function& graph);

// The shape over which an elementwise op or a reduction loops.
const Shape& loop_shape(const Function& graph, const Node& node);

}  // namespace reel::internal
