#include "reel/core/ops/nn/attention_ops.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/nn/dropout.h"
#include "reel/core/ops/nn/normalization.h"
#include "reel/core/ops/nn/windows.h"

namespace reel::internal {
namespace {

AttentionExtras extras_of(bool is_backward, std::span<const Tensor> in) {
  return {is_backward, in.size(), [&](std::size_t i) { return in[i].dtype(); }};
}

void check_extras(const Call& call) {
  const AttentionExtras extras(&call.op == &kAttentionBackward, call.inputs.size(),
                               [&](std::size_t i) { return call.dtype(i); });
  if (extras.end != call.inputs.size())
    call.fail(ErrorKind::kInvalidArgument, "cannot take ", call.inputs.size(), " such inputs");
  const auto check = [&](std::size_t i, const char* role, std::int64_t width) {
    const Shape& query = call.shape(0);
    const Shape& given = call.shape(i);
    const Shape whole = {query[0], query[2], query[1], width};
    if (given.size() != 4 || given[3] != width || !broadcasts_to(given, whole))
      call.fail(ErrorKind::kShape, "the ", role, " has shape ", given, ", expected ", whole);
  };
  if (extras.mask) {
    check(*extras.mask, "mask", call.shape(1)[1]);
    if (call.dtype(*extras.mask) != DType::kBool)
      check_same_dtype(call.op.name, call.dtype(0), call.dtype(*extras.mask));
  }
  if (extras.seen) check(*extras.seen, "count of keys", 1);
  if (extras.draw) call.expect_shape(*extras.draw, "position of the draw", {4});
  checked_dropout(call.op.name, call.attributes.real(2));
}

TensorType attended_type(const Call& call) {
  const std::size_t tensors = &call.op == &kAttentionBackward ? 4 : 3;
  if (call.inputs.size() < tensors)
    call.fail(ErrorKind::kInvalidArgument, "takes ", tensors, " inputs or more");
  check_four_axes({call.op, call.attributes, call.inputs.first(tensors)});
  const Shape& query = call.shape(0);
  const Shape& key = call.shape(1);
  const bool is_grouped = key[2] > 0 && query[2] % key[2] == 0;
  call.expect_shape(1, "key", {query[0], key[1], is_grouped ? key[2] : query[2], query[3]});
  call.expect_shape(2, "value", with_extent(key, 3, call.shape(2)[3]));
  if (query[3] == 0) call.fail(ErrorKind::kShape, query, " has no depth");
  check_extras(call);
  return {call.common_dtype(0, tensors), with_extent(query, 3, call.shape(2)[3])};
}

// Attention as its formula has it, on tensors that are `[batch, heads, positions, depth]`.
class AttentionFormula {
 public:
  AttentionFormula(bool is_backward, const Attributes& attributes, std::span<const Tensor> in)
      : scale_(attributes.real(0)),
        key_heads_(in[1].size(2)),
        query_(swap_heads(in[0])),
        key_(for_each_head(in[1])),
        value_(for_each_head(in[2])) {
    const AttentionExtras extras = extras_of(is_backward, in);
    const Tensor mask = extras.mask ? in[*extras.mask] : Tensor();
    const Tensor seen = extras.seen ? in[*extras.seen] : Tensor();
    const Tensor visible = visible_keys(mask, seen, attributes.flag(1));
    Tensor scores = visible.defined() ? scores_of_finite_keys() : plain_scores();
    if (mask.defined() && !mask.is<bool>()) scores += mask;
    if (visible.defined()) scores = where(visible, scores, -kInfinity);
    if (mask.defined() || seen.defined()) {
      const Tensor is_blind = all(scores == -kInfinity, -1, /*keepdims=*/true);
      weights_ = where(is_blind, 0, softmax(where(is_blind, 0, scores)));
    } else {
      weights_ = softmax(scores);
    }
    if (extras.draw) kept_ = dropout_factors(in[*extras.draw], weights_, attributes.real(2));
  }

  Tensor result() const { return swap_heads(matmul(dropped(weights_), value_)); }

  Tensor of_scores(const Tensor& incoming) const {
    const Tensor of_weights = dropped(matmul(swap_heads(incoming), transpose_last(value_)));
    return weights_ * (of_weights - sum(weights_ * of_weights, -1, /*keepdims=*/true));
  }

  Tensors gradients(const Tensor& incoming) const {
    const Tensor slopes = scale_ * of_scores(incoming);
    return {swap_heads(matmul(slopes, key_)), by_key_head(matmul(transpose_last(slopes), query_)),
            by_key_head(matmul(transpose_last(dropped(weights_)), swap_heads(incoming)))};
  }

 private:
  static Tensor swap_heads(const Tensor& x) { return swapaxes(x, 1, 2); }

  // Whether heads may share their keys. A count of heads that is named may say so at other sizes.
  bool is_grouped() const { return key_heads_ != query_.size(1) || context.is_probing; }
  std::int64_t group() const { return key_heads_ > 0 ? query_.size(1) / key_heads_ : 1; }

  Tensor for_each_head(const Tensor& x) const {
    return is_grouped() ? repeat(swap_heads(x), group(), 1) : swap_heads(x);
  }

  Tensor by_key_head(const Tensor& x) const {
    if (!is_grouped()) return swap_heads(x);
    return swap_heads(sum(reshape(x, {x.size(0), key_heads_, group(), x.size(2), x.size(3)}), 2));
  }

  // Undefined where every query sees every key.
  Tensor visible_keys(const Tensor& mask, const Tensor& seen, bool is_causal) const {
    Tensor visible;
    const auto only = [&](const Tensor& x) { visible = visible.defined() ? visible & x : x; };
    const auto positions = [](const Tensor& x) {
      return arange(x.size(2), DType::kI32, x.device());
    };
    if (mask.defined()) only(mask.is<bool>() ? mask : mask != -kInfinity);
    if (seen.defined()) only(positions(key_) < seen);
    if (is_causal) only(positions(key_) <= expand_dims(positions(query_), 1));
    return visible;
  }

  Tensor plain_scores() const { return matmul(query_ * scale_, transpose_last(key_)); }

  // A weight of 0 times a NaN is NaN. So a key or a value that is not finite becomes zeros, and its
  // scores become NaN, which only the queries that see it keep.
  Tensor scores_of_finite_keys() {
    const Tensor is_finite =
        all(isfinite(key_), -1, /*keepdims=*/true) & all(isfinite(value_), -1, /*keepdims=*/true);
    key_ = where(is_finite, key_, 0);
    value_ = where(is_finite, value_, 0);
    return where(transpose_last(is_finite), plain_scores(),
                 std::numeric_limits<double>::quiet_NaN());
  }

  Tensor dropped(const Tensor& x) const { return kept_.defined() ? x * kept_ : x; }

  double scale_;
  std::int64_t key_heads_;
  Tensor query_;
  Tensor key_;
  Tensor value_;
  Tensor weights_;
  Tensor kept_;
};

// The examples join the batch. Each has a draw of its own, so dropout takes the formula.
Tensors batch_attention(const BatchCall& call) {
  if (extras_of(&call.op == &kAttentionBackward, call.examples).draw) return {};
  const Shape both = {call.level.size, call.examples[0].size(0)};
  Tensors inputs;
  for (const Tensor& x : call.batches())
    inputs.push_back(flatten(broadcast_to(x, joined({both, sub_shape(x.shape(), 2, 5)})), 0, 1));
  Tensors results = apply_all(call.op, inputs, call.attributes);
  for (Tensor& x : results) x = reshape(x, joined({both, sub_shape(x.shape(), 1, 4)}));
  return results;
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
  return {{"scale", AttributeSpec::kReal},
          {"causal", AttributeSpec::kFlag},
          {"dropout", AttributeSpec::kReal}};
}

}  // namespace

REEL_EARLY const Op kAttention({
    .name = "attention",
    .arity = OpSpec::kVariadic,
    .attributes = attention_attributes(),
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types { return {attended_type(call)}; },
    .batch = batch_attention,
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      return {AttentionFormula(/*is_backward=*/false, attributes, in).result()};
    },
    .terms = attention_terms<1, 1>,
});

REEL_EARLY const Op kAttentionBackward({
    .name = "attention_backward",
    .arity = OpSpec::kVariadic,
    .attributes = attention_attributes(),
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types {
      call.expect_shape(3, "incoming gradient", attended_type(call).shape);
      return {call.type(0), call.type(1), call.type(2)};
    },
    .batch = batch_attention,
    .decompose =
        [](const Attributes& attributes, std::span<const Tensor> in) {
          return AttentionFormula(/*is_backward=*/true, attributes, in).gradients(in[3]);
        },
    .terms = attention_terms<3, 2>,
});

Tensor attention_mask_gradient(const Attributes& attributes, std::span<const Tensor> inputs) {
  Tensors wide;
  for (const Tensor& input : inputs) wide.push_back(widened(input));
  const Tensor of_scores =
      AttentionFormula(/*is_backward=*/true, attributes, wide).of_scores(wide[3]);
  return narrowed(sum_to(of_scores, inputs[4].shape()), inputs[4].dtype());
}

}  // namespace reel::internal
