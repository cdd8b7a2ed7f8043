// Attention and rotary positions.

#include <cmath>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// As `[batch, heads, positions, depth]`. With three axes, the attribute `heads` divides the last.
Tensor with_heads(NodeCall& call, const Tensor& x, std::string_view heads) {
  if (x.rank() != 3 && x.rank() != 4) refuse(x.shape(), " has neither three axes nor four");
  const std::int64_t count = call.integer_or(heads, 0);
  if (x.rank() == 4) return x;
  if (count < 1 || x.size(2) % count != 0)
    refuse('"', heads, "\" is ", count, ", which does not divide the last axis of ", x.shape());
  return swapaxes(reshape(x, {x.size(0), x.size(1), count, x.size(2) / count}), 1, 2);
}

// The reverse, for an input of this rank.
Tensor at_rank(const Tensor& x, std::int64_t rank) {
  return rank == 4 ? x : flatten(swapaxes(x, 1, 2), 2);
}

// What is added to the scores, or an undefined tensor. The first `past` keys come before every
// query.
Tensor attention_bias(NodeCall& call, const Tensor& query, std::int64_t keys, std::int64_t past,
                      bool is_causal) {
  const auto counting = [&](std::int64_t count) {
    return arange(count, DType::kI64, query.device());
  };
  Tensor bias;
  const auto add = [&](const Tensor& mask) {
    const Tensor term =
        mask.is<bool>()
            ? where(mask, constant(call.type(), 0, query.dtype(), query.device()), -kInfinity)
            : cast(mask, query.dtype());
    bias = bias.defined() ? bias + term : term;
  };
  if (call.has(3)) {
    add(call[3]);
    // From opset 24 on, a mask may end before the keys do.
    if (call.opset() >= 24 && bias.rank() > 0 && bias.size(-1) < keys) {
      std::vector<PadWidth> widths(bias.rank());
      widths.back().after = keys - bias.size(-1);
      bias = pad(bias, widths, -kInfinity);
    }
  }
  if (is_causal) add(counting(keys) <= expand_dims(counting(query.size(2)) + past, 1));
  if (call.opset() >= 24 && call.has(6))
    add(counting(keys) < reshape(call[6], {query.size(0), 1, 1, 1}));
  return bias;
}

Outputs attended(NodeCall& call) {
  const DType dtype = call[0].dtype();
  const auto with_past = [&](std::size_t input, std::size_t past) {
    const Tensor now = with_heads(call, call[input], "kv_num_heads");
    return call.has(past) ? concat({call[past], now}, 2) : now;
  };
  const Tensor keys = with_past(1, 4);
  const Tensor values = with_past(2, 5);
  // Reel computes in f32 at least.
  const bool needs_f64 = call.has_attribute("softmax_precision") &&
                         dtype_numbered(call.integer_or("softmax_precision", 0)) == DType::kF64;
  const DType working = needs_f64 ? DType::kF64 : wide_dtype(dtype);
  const Tensor query = cast(with_heads(call, call[0], "q_num_heads"), working);
  for (const Tensor& x : {keys, values}) {
    if (x.size(1) == 0 || query.size(1) % x.size(1) != 0)
      refuse("the heads of ", x.shape(), " do not divide those of ", query.shape());
  }
  const auto for_each_head = [&](const Tensor& x) {
    return repeat(cast(x, working), query.size(1) / x.size(1), 1);
  };
  const double scale =
      call.has_attribute("scale") ? call.real_or("scale", 1) : 1 / std::sqrt(query.size(3));
  const double cap = call.real_or("softcap", 0);
  const std::int64_t stage = call.integer_or("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3)
    refuse("its attribute \"qk_matmul_output_mode\" is ", stage, ", expected 0 to 3");

  const bool is_plain = cap <= 0 && !call.has_output(3);
  const bool is_causal = call.flag("is_causal");
  const bool is_causal_in_kernel = is_causal && is_plain && !call.has(4);
  const Tensor bias = attention_bias(call, query, keys.size(2), call.has(4) ? call[4].size(2) : 0,
                                     is_causal && !is_causal_in_kernel);
  const auto finished = [&](const Tensor& y) { return cast(at_rank(y, call[0].rank()), dtype); };
  if (is_plain) {
    return {finished(scaled_dot_product_attention(query, cast(keys, working), cast(values, working),
                                                  {bias, is_causal_in_kernel, scale})),
            keys, values};
  }
  std::vector<Tensor> stages = {matmul(query * scale, transpose_last(for_each_head(keys)))};
  stages.push_back(bias.defined() ? stages[0] + broadcast_to(bias, stages[0].shape()) : stages[0]);
  stages.push_back(cap > 0 ? cap * tanh(stages[1] / cap) : stages[1]);
  stages.push_back(softmax(stages[2]));
  return {finished(matmul(stages[3], for_each_head(values))), keys, values,
          cast(stages[stage], dtype)};
}

Tensor rotated(NodeCall& call) {
  const Tensor x = widened(with_heads(call, call[0], "num_heads"));
  const std::int64_t given = call.integer_or("rotary_embedding_dim", 0);
  const std::int64_t width = given == 0 ? x.size(3) : given;
  if (width < 0 || width > x.size(3) || width % 2 != 0)
    refuse("cannot rotate ", width, " of the last axis of ", x.shape());
  const auto table = [&](std::size_t i) {
    const Tensor rows = widened(call.has(3) ? take(call[i], call[3], 0) : call[i]);
    return expand_dims(broadcast_to(rows, {x.size(0), x.size(2), width / 2}), 1);
  };
  const Tensor cosine = table(1);
  const Tensor sine = table(2);

  const bool is_interleaved = call.flag("interleaved");
  const Tensor a = is_interleaved ? slice(x, 3, 0, width, 2) : slice(x, 3, 0, width / 2);
  const Tensor b = is_interleaved ? slice(x, 3, 1, width, 2) : slice(x, 3, width / 2, width);
  const Tensor turned =
      flatten(stack({cosine * a - sine * b, sine * a + cosine * b}, is_interleaved ? 4 : 3), 3);
  return narrowed(
      at_rank(width < x.size(3) ? concat({turned, slice(x, 3, width)}, 3) : turned, call[0].rank()),
      call[0].dtype());
}

}  // namespace

Operators attention_operators() {
  return {{"Attention", 23, attended}, {"RotaryEmbedding", 23, rotated}};
}

}  // namespace reel::internal::onnx
