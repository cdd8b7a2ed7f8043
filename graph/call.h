#pragma once

#include <span>
#include <vector>

#include "reel/core/dispatch/bodies.h"

namespace reel::internal {

// Runs a graph that has no named dimensions op by op. It reads and assigns the graph's Variables,
// and makes its draws.
std::vector<Tensor> call_graph(const Function& graph, std::span<const Tensor> inputs,
                               const ApplyNode& apply = apply_node);

}  // namespace reel::internal
