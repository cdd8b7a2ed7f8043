#pragma once

#include <cstddef>
#include <span>

#include "reel/core/history.h"
#include "reel/core/op.h"

namespace reel::internal {

// How derivatives pass through an op, stated in one of three ways. Every rule emits ordinary ops,
// so its work can be traced, fused and differentiated again.
struct Derivative {
  // An elementwise op: `d` times the partial derivative of the result by input `i`.
  Tensor (*scale)(const Entry& entry, std::size_t i, const Tensor& d) = nullptr;

  // An op that is linear in input `i`: the transpose of that map, applied to `d`.
  Tensor (*transpose)(const Entry& entry, std::size_t i, const Tensor& d) = nullptr;

  // An op with one result whose inputs' gradients share their work: all of them at once.
  Tensors (*pull_back)(const Entry& entry, const Tensor& d) = nullptr;
};

using DerivativeTable = OpTable<Derivative>;

// Null for an op that has no rule.
const Derivative* derivative_of(const Op& op);

// One for each file of rules.
void add_elementwise_rules(DerivativeTable& table);
void add_linear_rules(DerivativeTable& table);
void add_row_rules(DerivativeTable& table);

}  // namespace reel::internal
