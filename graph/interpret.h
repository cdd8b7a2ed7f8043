#pragma once

#include <functional>
#include <span>
#include <vector>

#include "reel/core/dispatch/apply.h"
#include "reel/graph/dimensions.h"

namespace reel::internal {

using ApplyOp =
    std::function<Tensors(const Op&, std::span<const Tensor>, const Attributes&, Device)>;

// Runs the graph op by op, through `apply`.
std::vector<Tensor> interpret(const GraphData& graph, std::span<const Tensor> inputs,
                              const ApplyOp& apply = apply_all);

}  // namespace reel::internal
