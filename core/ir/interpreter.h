#pragma once

#include <functional>
#include <span>

#include "reel/core/ir/function.h"

namespace reel::internal {

// Computes a node's results from its operands. `device` is for an op that has no operands.
using ApplyNode =
    std::function<Tensors(const Node& node, std::span<const Tensor> operands, Device device)>;

// Runs a Function node by node, from a tensor for each of its `sources()` to one for each of its
// `results()`. It reads and assigns no Variable, and lets go of each value after its last use.
Tensors interpret(const Function& function, std::span<const Tensor> sources,
                  const ApplyNode& apply);

}  // namespace reel::internal
