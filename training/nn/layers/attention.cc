#include "reel/training/nn/layers/attention.h"

#include <cmath>
#include <vector>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/nn/init.h"
#include "reel/training/nn/layers/building.h"

namespace reel::nn {
namespace {

using namespace internal;

constexpr std::string_view kName = "MultiheadAttention";

// From `[..., time, width]` to `[..., heads, time, depth]`.
Tensor split_heads(const Tensor& x, std::int64_t depth) {
  const Shape shape = joined({sub_shape(x.shape(), 0, x.rank() - 1), {x.size(-1) / depth, depth}});
  return swapaxes(reshape(x, shape), -2, -3);
}

// That of the three projections, one above the other.
Shape packed_shape(std::int64_t width, std::int64_t heads,
                   const MultiheadAttentionOptions& options) {
  const std::int64_t key_heads = options.key_value_heads.value_or(heads);
  check_divides(kName, sizes(kName, {width})[0], "features", heads, "heads");
  check_divides(kName, heads, "heads", key_heads, "groups, one to a key and value head");
  return {width + 2 * key_heads * (width / heads), width};
}

// `mask`, shaped to broadcast to `scores`, which are `[..., heads, queries, keys]`. Three axes
// never broadcast, since one for the batch would be taken for the heads.
Tensor by_head(const Tensor& mask, const Shape& scores) {
  const std::int64_t rank = std::ssize(scores);
  const Shape matrix = sub_shape(scores, rank - 2, rank);
  const Shape stacked = joined({{element_count(sub_shape(scores, 0, rank - 2))}, matrix});
  if (mask.shape() == stacked) return reshape(mask, scores);
  if (mask.shape() == matrix || (mask.rank() == rank && rank > 3)) return mask;
  fail(ErrorKind::kShape, kName, ": the mask has shape ", mask.shape(),
       ", expected [queries,keys] ", matrix, ", [batch*heads,queries,keys] ", stacked,
       ", or for one to an example [batch,1,queries,keys]");
}

// As `scaled_dot_product_attention` takes it, where true lets a query look.
Tensor combined_mask(const AttentionMasks& masks, const Shape& scores, const Tensor& key) {
  Tensor mask = masks.mask;
  if (mask.defined()) mask = by_head(mask.is<bool>() ? !mask : mask, scores);
  const Tensor& padding = masks.key_padding_mask;
  if (!padding.defined()) return mask;
  check_type(type_of(padding), {DType::kBool, sub_shape(key.shape(), 0, key.rank() - 1)}, kName,
             ": key_padding_mask");
  Tensor is_real = !expand_dims(expand_dims(padding, -2), -2);
  if (!mask.defined()) return is_real;
  return mask.is<bool>() ? mask & is_real : where(is_real, mask, -kInfinity);
}

}  // namespace

Tensor rotate_by_position(const Tensor& x, const RotaryOptions& options) {
  if (x.rank() < 2 || x.size(-1) % 2 != 0) {
    fail(ErrorKind::kShape, "rotate_by_position: the input has shape ", x.shape(),
         ", expected [...,time,depth] with an even depth");
  }
  if (!(options.base > 0)) {
    fail(ErrorKind::kInvalidArgument, "rotate_by_position: the base is ", options.base,
         ", expected more than 0");
  }
  const std::int64_t pairs = x.size(-1) / 2;
  return of_floats("rotate_by_position", x, [&](const Tensor& t) {
    const auto count = [&](std::int64_t n) { return arange(n, t.dtype(), t.device()); };
    const Tensor speeds = pow(options.base, -count(pairs) / pairs);
    const Tensor angles = outer(count(t.size(-2)) + options.first_position, speeds);
    const Tensor cosine = cos(angles);
    const Tensor sine = sin(angles);
    const std::vector<Tensor> half = split(t, 2, -1);
    return concat({half[0] * cosine - half[1] * sine, half[1] * cosine + half[0] * sine}, -1);
  });
}

MultiheadAttention::MultiheadAttention(std::int64_t width, std::int64_t heads,
                                       const MultiheadAttentionOptions& options)
    : in_weight_(register_parameter("in_proj_weight", zeros(packed_shape(width, heads, options)))),
      out_(register_module("out_proj", Linear(width, width, {.bias = options.bias}))),
      heads_(heads),
      options_(options) {
  if (options.rotary) check_divides(kName, width / heads, "features of a head", 2, "rotary halves");
  checked_dropout(kName, options.dropout);
  init::xavier_uniform(in_weight_);
  if (const std::optional<Variable>& out_bias = out_.bias()) {
    in_bias_ = register_parameter("in_proj_bias", zeros({in_weight_.size(0)}));
    out_bias->assign(zeros_like(*out_bias));
  }
  describe(to_text(kName, '(', width, ", ", heads, options.rotary ? ", rotary)" : ")"));
}

void MultiheadAttention::check_input(const Tensor& x) const {
  if (x.rank() < 2 || x.size(-1) != in_weight_.size(1)) {
    fail(ErrorKind::kShape, kName, ": an input has shape ", x.shape(), ", expected [batch,time,",
         in_weight_.size(1), "], with or without the batch");
  }
}

std::vector<Tensor> MultiheadAttention::in_three(const Tensor& packed, std::int64_t axis) const {
  const std::int64_t width = in_weight_.size(1);
  return split(packed, {width, (width + in_weight_.size(0)) / 2}, axis);
}

Tensor MultiheadAttention::operator()(const Tensor& x, const AttentionMasks& masks) const {
  const LayerScope scope(*this);
  check_input(x);
  const std::vector<Tensor> parts = in_three(linear(x, in_weight_, if_any(in_bias_)), -1);
  return attend(parts[0], parts[1], parts[2], masks);
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) const {
  const LayerScope scope(*this);
  const std::vector<Tensor> weights = in_three(in_weight_, 0);
  const std::vector<Tensor> biases = in_bias_ ? in_three(*in_bias_, 0) : std::vector<Tensor>(3);
  std::vector<Tensor> parts = {query, key, value};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    check_input(parts[i]);
    parts[i] = linear(parts[i], weights[i], biases[i]);
  }
  return attend(parts[0], parts[1], parts[2], masks);
}

Tensor MultiheadAttention::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                  const AttentionMasks& masks) const {
  std::vector<Tensor> parts = {query, key, value};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = split_heads(parts[i], in_weight_.size(1) / heads_);
    if (options_.rotary && i < 2) parts[i] = rotate_by_position(parts[i], {options_.rotary_base});
  }
  const Shape leading = broadcast_shapes(sub_shape(parts[0].shape(), 0, query.rank() - 1),
                                         joined({sub_shape(key.shape(), 0, key.rank() - 2), {1}}));
  const Shape scores = joined({leading, {query.size(-2), key.size(-2)}});
  const Tensor heads =
      scaled_dot_product_attention(parts[0], parts[1], parts[2],
                                   {.mask = combined_mask(masks, scores, key),
                                    .is_causal = masks.is_causal,
                                    .dropout = is_training() ? options_.dropout : 0});
  return out_(flatten(swapaxes(heads, -2, -3), -2));
}

}  // namespace reel::nn
