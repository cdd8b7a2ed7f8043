#pragma once

#include "reel/graph/interpret.h"

namespace reel::internal {

// The graph that tracing `interpret` gives, with the dimensions in `sizes` fixed.
Graph retrace(const Graph& graph, const Sizes& sizes, const ApplyOp& apply = apply_all);

}  // namespace reel::internal
