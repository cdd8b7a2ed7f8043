#pragma once

#include <cstddef>
#include <span>

#include "reel/core/dispatch/history.h"
#include "reel/core/ir/flow.h"
#include "reel/core/ir/op.h"

namespace reel::internal {

// How derivatives pass through an op, stated in one of three ways. Every rule emits ordinary ops,
// so its work can be traced, fused and differentiated again. Forward mode needs no rule of its own:
// it uses `scale`, or the op's linearity, or its decomposition, or the transpose of `pull_back`.
struct Derivative {
  // An elementwise op: `d` times the partial derivative of the result by input `i`.
  Tensor (*scale)(const Entry& entry, std::size_t i, const Tensor& d) = nullptr;

  // An op that is linear in input `i`: the transpose of that map, applied to `d`.
  Tensor (*transpose)(const Entry& entry, std::size_t i, const Tensor& d) = nullptr;

  // An op whose inputs' gradients share their work: all the `wanted` ones at once, from its
  // results'.
  Tensors (*pull_back)(const Entry& entry, const Mask& wanted, std::span<const Tensor> d) = nullptr;

  // Beside that, for a user's op, a loop or a branch: the results' tangents from the inputs'.
  Tensors (*push_forward)(const Entry& entry, std::span<const Tensor> d) = nullptr;
};

using DerivativeTable = OpTable<Derivative>;

// Null for an op that has no rule.
const Derivative* derivative_of(const Op& op);
const Derivative* user_derivative(const Op& op);

// What a hand-written `rule` gave, once each is seen to be undefined or of its tensor's type.
Tensors checked_derivatives(std::string_view rule, const std::vector<Tensor>& given,
                            std::span<const Tensor> tensors);

// Each file of rules calls this as the program starts. `add` runs when a rule is first needed.
void register_rules(void (*add)(DerivativeTable& table));

}  // namespace reel::internal
