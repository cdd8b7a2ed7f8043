// Rules for the ops that are not linear and look along an axis.

#include "reel/autograd/derivative.h"
#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/logic.h"
#include "reel/core/ops/math.h"
#include "reel/core/ops/reduction.h"
#include "reel/core/primitives.h"

namespace reel::internal {
namespace {

Tensor row_sum(const Tensor& x) { return sum(x, -1, /*keepdims=*/true); }

// The elements that equal the result share its gradient. Where that is NaN, the NaNs do.
Tensors share_among_extremes(const Entry& e, const Tensor& d) {
  const Tensor& x = e.input(0);
  const Shape& axes = e.attributes().integers(0);
  const Tensor chosen = logical_or(x == with_reduced_axes(e.result(), x.shape(), axes), x != x);
  const Tensor ties = sum(cast(chosen, x.dtype()), axes, /*keepdims=*/true);
  return {where(chosen, with_reduced_axes(d, x.shape(), axes) / ties, 0)};
}

}  // namespace

void add_row_rules(DerivativeTable& table) {
  table[kMax].pull_back = share_among_extremes;
  table[kMin].pull_back = share_among_extremes;
  table[kSoftmax].pull_back = [](const Entry& e, const Tensor& d) -> Tensors {
    return {chain(d - row_sum(chain(d, e.result())), e.result())};
  };
  table[kLogSoftmax].pull_back = [](const Entry& e, const Tensor& d) -> Tensors {
    return {d - chain(row_sum(d), exp(e.result()))};
  };
  table[kLayerNorm].pull_back = [](const Entry& e, const Tensor& d) {
    return apply_all(kLayerNormBackward, Tensors{e.input(0), e.input(1), d}, e.attributes());
  };
}

}  // namespace reel::internal
