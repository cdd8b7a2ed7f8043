// Rules for the ops that are not linear and look along an axis.

#include "reel/autograd/rules/derivative.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/attention_ops.h"

namespace reel::internal {
namespace {

Tensor row_sum(const Tensor& x) { return sum(x, -1, /*keepdims=*/true); }

// The elements that equal the result share its gradient. Where that is NaN, the NaNs do.
Tensors share_among_extremes(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  const Tensor& x = e.input(0);
  const Shape& axes = e.attributes().integers(0);
  const Tensor chosen = logical_or(x == with_reduced_axes(e.result(), x.shape(), axes), x != x);
  const Tensor ties = sum(cast(chosen, x.dtype()), axes, /*keepdims=*/true);
  return {where(chosen, with_reduced_axes(d[0], x.shape(), axes) / ties, 0)};
}

// The same for `put_max`, where a place's old value and the updates to it compete.
Tensors share_among_largest(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  const Tensor& indices = e.input(2);
  const auto wins = [](const Tensor& x, const Tensor& largest) {
    return logical_or(x == largest, x != x);
  };
  const Tensor stays = wins(e.input(0), e.result());
  const Tensor replaces = wins(e.input(1), apply(kTakeAlongAxis, {e.result(), indices}));
  const DType dtype = d[0].dtype();
  const Tensor share = d[0] / apply(kPutAdd, {cast(stays, dtype), cast(replaces, dtype), indices});
  return {where(stays, share, 0), where(replaces, apply(kTakeAlongAxis, {share, indices}), 0), {}};
}

Tensors through_attention(const Entry& e, const Mask& wanted, std::span<const Tensor> d) {
  Tensors inputs(e.inputs().begin(), e.inputs().end());
  inputs.insert(inputs.begin() + 3, d[0]);
  Tensors gradients = apply_all(kAttentionBackward, inputs, e.attributes());
  gradients.resize(e.inputs().size());
  if (gradients.size() > 3 && wanted[3])
    gradients[3] = attention_mask_gradient(e.attributes(), inputs);
  return gradients;
}

void add_row_rules(DerivativeTable& table) {
  table[kMax].pull_back = share_among_extremes;
  table[kMin].pull_back = share_among_extremes;
  table[kPutMax].pull_back = share_among_largest;
  table[kSoftmax].pull_back = [](const Entry& e, const Mask& /*wanted*/,
                                 std::span<const Tensor> d) -> Tensors {
    return {chain(d[0] - row_sum(chain(d[0], e.result())), e.result())};
  };
  table[kLogSoftmax].pull_back = [](const Entry& e, const Mask& /*wanted*/,
                                    std::span<const Tensor> d) -> Tensors {
    return {d[0] - chain(row_sum(d[0]), exp(e.result()))};
  };
  table[kLayerNorm].pull_back = [](const Entry& e, const Mask& /*wanted*/,
                                   std::span<const Tensor> d) {
    return apply_all(kLayerNormBackward, Tensors{e.input(0), e.input(1), d[0]}, e.attributes());
  };
  table[kMaxPool].pull_back = [](const Entry& e, const Mask& /*wanted*/,
                                 std::span<const Tensor> d) {
    return apply_all(kMaxPoolBackward, Tensors{e.input(0), d[0]}, e.attributes());
  };
  table[kAttention].pull_back = through_attention;
}

REEL_AT_START void register_row_rules() { register_rules(add_row_rules); }

}  // namespace
}  // namespace reel::internal
