#include "reel/core/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "reel/core/ops/composite.h"

namespace reel {
namespace {

using namespace internal;

constexpr std::string_view kName = "scaled_dot_product_attention";

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value,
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
  if (!mask.defined()) return;
  if (!mask.is<bool>()) check_same_dtype(kName, query.dtype(), mask.dtype());
  const Shape scores = joined({batch, {query.size(-2), key.size(-2)}});
  if (!broadcasts_to(mask.shape(), scores)) {
    fail(ErrorKind::kNotBroadcastable, kName, ": cannot broadcast the mask ", mask.shape(),
         " to the scores ", scores);
  }
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const Tensor& mask = options.mask;
  check_operands(query, key, value, mask);
  const double depth = static_cast<double>(std::max<std::int64_t>(query.size(-1), 1));
  Tensor scores = matmul(widened(query) * options.scale.value_or(1 / std::sqrt(depth)),
                         transpose_last(widened(key)));
  if (options.is_causal) {
    const auto positions = [&](const Tensor& x) {
      return arange(x.size(-2), DType::kI32, x.device());
    };
    scores = where(positions(key) <= expand_dims(positions(query), 1), scores, -kInfinity);
  }
  if (!mask.defined()) return narrowed(matmul(softmax(scores), widened(value)), query.dtype());

  scores = mask.is<bool>() ? where(mask, scores, -kInfinity) : scores + widened(mask);
  const Tensor is_blind = all(scores == -kInfinity, -1, /*keepdims=*/true);
  const Tensor weights = softmax(where(is_blind, 0, scores));
  return narrowed(where(is_blind, 0, matmul(weights, widened(value))), query.dtype());
}

}  // namespace reel
