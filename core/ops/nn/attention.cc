#include "reel/core/ops/nn/attention.h"

#include <algorithm>
#include <cmath>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/nn/dropout.h"
#include "reel/core/ops/nn/normalization.h"
#include "reel/core/ops/nn/windows.h"

namespace reel {
namespace {

using namespace internal;

constexpr std::string_view kName = "scaled_dot_product_attention";

// Returns the leading axes that they broadcast to.
Shape check_operands(const Tensor& query, const Tensor& key, const Tensor& value,
                     const Tensor& mask) {
  check_same_dtype(kName, query.dtype(), key.dtype());
  check_same_dtype(kName, query.dtype(), value.dtype());
  check_domain(kName, Domain::kFloats, query.dtype());
  const auto refuse = [&](ErrorKind kind) {
    fail(kind, kName, ": query ", query.shape(), ", key ", key.shape(), " and value ",
         value.shape(), " are not [...,queries,depth], [...,keys,depth] and [...,keys,width]");
  };
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    refuse(ErrorKind::kShape);
  }
  Shape batch;
  for (const Tensor& x : {query, key, value}) {
    const auto wider = try_broadcast(batch, sub_shape(x.shape(), 0, x.rank() - 2));
    if (!wider) refuse(ErrorKind::kNotBroadcastable);
    batch = wider.value_or(batch);
  }
  if (!mask.defined()) return batch;
  if (!mask.is<bool>()) check_same_dtype(kName, query.dtype(), mask.dtype());
  const Shape scores = joined({batch, {query.size(-2), key.size(-2)}});
  if (!broadcasts_to(mask.shape(), scores)) {
    fail(ErrorKind::kNotBroadcastable, kName, ": cannot broadcast the mask ", mask.shape(),
         " to the scores ", scores);
  }
  return batch;
}

Tensor scores_of(const Tensor& query, const Tensor& key, double scale, bool is_causal) {
  const Tensor scores = matmul(query * scale, transpose_last(key));
  const auto positions = [](const Tensor& x) {
    return arange(x.size(-2), DType::kI32, x.device());
  };
  return is_causal ? where(positions(key) <= expand_dims(positions(query), 1), scores, -kInfinity)
                   : scores;
}

// Between `[batch, heads, positions, depth]` and the primitives' order.
Tensor swap_heads(const Tensor& x) { return swapaxes(x, 1, 2); }

Tensor weights_of(const Attributes& attributes, std::span<const Tensor> in) {
  return softmax(
      scores_of(swap_heads(in[0]), swap_heads(in[1]), attributes.real(0), attributes.flag(1)));
}

TensorType attended_type(const Call& call) {
  check_four_axes(call);
  const Shape& query = call.shape(0);
  const std::int64_t keys = call.shape(1)[1];
  call.expect_shape(1, "key", with_extent(query, 1, keys));
  call.expect_shape(2, "value", with_extent(call.shape(1), 3, call.shape(2)[3]));
  if (query[3] == 0) call.fail(ErrorKind::kShape, query, " has no depth");
  return {call.common_dtype(), with_extent(query, 3, call.shape(2)[3])};
}

// With so many products over the depth of the keys, and of the values.
template <int kOverKeys, int kOverValues>
double attention_terms(const Call& call) {
  const double scores = static_cast<double>(element_count(sub_shape(call.shape(0), 0, 3))) *
                        static_cast<double>(call.shape(1)[1]);
  return scores / (call.attributes.flag(1) ? 2 : 1) *
         static_cast<double>(kOverKeys * call.shape(1)[3] + kOverValues * call.shape(2)[3]);
}

std::vector<AttributeSpec> attention_attributes() {
  return {{"scale", AttributeSpec::kReal}, {"causal", AttributeSpec::kFlag}};
}

Tensor fused_attention(const Shape& batch, Tensors operands, const Attributes& attributes) {
  const Shape two_axes =
      batch.empty()
          ? Shape{1, 1}
          : Shape{element_count(sub_shape(batch, 0, std::ssize(batch) - 1)), batch.back()};
  for (Tensor& x : operands) {
    const Shape matrix = {x.size(-2), x.size(-1)};
    x = swap_heads(reshape(broadcast_to(x, joined({batch, matrix})), joined({two_axes, matrix})));
  }
  const Tensor result = swap_heads(apply_all(kAttention, operands, attributes)[0]);
  return reshape(result, joined({batch, {result.size(-2), result.size(-1)}}));
}

}  // namespace

REEL_EARLY const Op internal::kAttention({
    .name = "attention",
    .arity = 3,
    .attributes = attention_attributes(),
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types { return {attended_type(call)}; },
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      return {swap_heads(matmul(weights_of(attributes, in), swap_heads(in[2])))};
    },
    .terms = attention_terms<1, 1>,
});

REEL_EARLY const Op internal::kAttentionBackward({
    .name = "attention_backward",
    .arity = 4,
    .attributes = attention_attributes(),
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types {
      call.expect_shape(3, "incoming gradient", attended_type(call).shape);
      return {call.type(0), call.type(1), call.type(2)};
    },
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      const Tensor weights = weights_of(attributes, in);
      const Tensor incoming = swap_heads(in[3]);
      const Tensor of_weights = matmul(incoming, transpose_last(swap_heads(in[2])));
      const Tensor of_scores = attributes.real(0) * weights *
                               (of_weights - sum(weights * of_weights, -1, /*keepdims=*/true));
      return {swap_heads(matmul(of_scores, swap_heads(in[1]))),
              swap_heads(matmul(transpose_last(of_scores), swap_heads(in[0]))),
              swap_heads(matmul(transpose_last(weights), incoming))};
    },
    .terms = attention_terms<3, 2>,
});

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const Tensor& mask = options.mask;
  const Shape batch = check_operands(query, key, value, mask);
  const double depth = static_cast<double>(std::max<std::int64_t>(query.size(-1), 1));
  const double scale = options.scale.value_or(1 / std::sqrt(depth));
  if (!mask.defined() && options.dropout == 0 && key.size(-1) > 0)
    return fused_attention(batch, {query, key, value}, {scale, options.is_causal});

  Tensor scores = scores_of(widened(query), widened(key), scale, options.is_causal);
  const auto attend = [&](const Tensor& logits) {
    return matmul(dropout(softmax(logits), options.dropout), widened(value));
  };
  if (!mask.defined()) return narrowed(attend(scores), query.dtype());

  scores = mask.is<bool>() ? where(mask, scores, -kInfinity) : scores + widened(mask);
  const Tensor is_blind = all(scores == -kInfinity, -1, /*keepdims=*/true);
  return narrowed(where(is_blind, 0, attend(where(is_blind, 0, scores))), query.dtype());
}

}  // namespace reel
