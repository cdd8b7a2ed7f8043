#pragma once

#include "reel/core/dispatch/history.h"
#include "reel/core/ops/control/operands.h"

namespace reel::internal {

// Which of the derivatives are not zero.
inline Mask defined_among(std::span<const Tensor> derivatives) {
  Mask mask;
  for (const Tensor& derivative : derivatives) mask.push_back(derivative.defined());
  return mask;
}

// The operands and the results of a loop, a branch or a checkpoint that lie between a `wanted`
// operand and a result that has a gradient.
inline Reach active_for_gradients(const Entry& entry, const Mask& wanted,
                                  std::span<const Tensor> incoming) {
  Reach active = reach_forwards(*entry.op(), entry.attributes(), wanted, /*of_derivatives=*/true);
  const Reach needed = reach_backwards(*entry.op(), entry.attributes(), defined_among(incoming),
                                       /*of_derivatives=*/true);
  for (std::size_t i = 0; i < active.inputs.size(); ++i) active.inputs[i] &= needed.inputs[i];
  for (std::size_t i = 0; i < active.outputs.size(); ++i) active.outputs[i] &= needed.outputs[i];
  return active;
}

}  // namespace reel::internal
