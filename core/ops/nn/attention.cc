#include "reel/core/ops/nn/attention.h"

#include <algorithm>
#include <cmath>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/dropout.h"
#include "reel/core/ops/nn/recurrence.h"
#include "reel/core/tensor/generator.h"

namespace reel {
namespace {

using namespace internal;

constexpr std::string_view kName = "scaled_dot_product_attention";

Shape leading_axes(const Tensor& x) { return sub_shape(x.shape(), 0, x.rank() - 2); }

// The extent of the last leading axis, which is that of the heads.
std::int64_t heads_of(const Tensor& x) { return x.rank() > 2 ? x.size(-3) : 1; }

// The leading axes of a call, and how they become the primitive's batch and heads.
class Heads {
 public:
  Heads(const Tensor& query, const Tensor& key, const Tensor& value) {
    const auto refuse = [&](ErrorKind kind) {
      fail(kind, kName, ": query ", query.shape(), ", key ", key.shape(), " and value ",
           value.shape(), " are not [...,queries,depth], [...,keys,depth] and [...,keys,width]");
    };
    if (std::min({query.rank(), key.rank(), value.rank()}) < 2 || query.size(-1) != key.size(-1) ||
        key.size(-2) != value.size(-2)) {
      refuse(ErrorKind::kShape);
    }
    const std::int64_t key_heads = heads_of(key);
    const bool is_grouped =
        key_heads == heads_of(value) && key_heads > 0 && heads_of(query) % key_heads == 0;
    all_ = leading_axes(query);
    for (const Tensor& x : {key, value}) {
      Shape own = leading_axes(x);
      if (is_grouped && !own.empty()) own.back() = 1;
      const auto wider = try_broadcast(all_, own);
      if (!wider) refuse(ErrorKind::kNotBroadcastable);
      all_ = wider.value_or(all_);
    }
    of_keys_ = all_;
    if (is_grouped && !all_.empty()) of_keys_.back() = key_heads;
    // With `[batch, groups, heads of a group]`, the keys may broadcast along the last.
    const bool has_groups = is_grouped && key_heads == 1 && all_.size() > 2;
    first_of_heads_ = std::max<std::int64_t>(std::ssize(all_) - (has_groups ? 2 : 1), 0);
  }

  const Shape& all() const { return all_; }

  Tensor queries(const Tensor& x) const { return swapaxes(on_two_axes(x, all_), 1, 2); }
  Tensor keys(const Tensor& x) const { return swapaxes(on_two_axes(x, of_keys_), 1, 2); }

  // A mask or the like, which stays broadcast along the batch or the heads if it can.
  Tensor extra(const Tensor& x, std::int64_t width) const {
    const std::int64_t rank = std::ssize(all_);
    const Shape given = joined({repeated(rank + 2 - x.rank(), 1), x.shape()});
    const auto part = [&](std::int64_t first, std::int64_t end) {
      return sub_shape(element_count(sub_shape(given, first, end)) == 1 ? given : all_, first, end);
    };
    return on_two_axes(broadcast_to(x, with_extent(given, rank + 1, width)),
                       joined({part(0, first_of_heads_), part(first_of_heads_, rank)}));
  }

 private:
  Tensor on_two_axes(const Tensor& x, const Shape& leading) const {
    const Shape matrix = {x.size(-2), x.size(-1)};
    const Shape two = {element_count(sub_shape(leading, 0, first_of_heads_)),
                       element_count(sub_shape(leading, first_of_heads_, std::ssize(leading)))};
    return reshape(broadcast_to(x, joined({leading, matrix})), joined({two, matrix}));
  }

  Shape all_;
  Shape of_keys_;
  std::int64_t first_of_heads_;
};

// A length or an offset, shaped to broadcast with the scores.
Tensor checked_count(const char* role, const Tensor& count, const Shape& leading,
                     std::int64_t keys) {
  if (!is_integer(count.dtype()))
    fail(ErrorKind::kDTypeMismatch, kName, ": the ", role, " is an integer, not ", count.dtype());
  if (!broadcasts_to(count.shape(), leading)) {
    fail(ErrorKind::kNotBroadcastable, kName, ": cannot broadcast the ", role, ' ', count.shape(),
         " to the leading axes ", leading);
  }
  const Tensor wide = item_size(count.dtype()) < 4 ? cast(count, DType::kI32) : count;
  return reshape(checked_lengths(wide, keys), joined({count.shape(), {1, 1}}));
}

// How many keys each query sees, or an undefined tensor if there is neither a length nor an offset.
Tensor keys_seen(const AttentionOptions& options, const Shape& leading, const Tensor& query,
                 std::int64_t keys) {
  Tensor seen;
  if (options.length.defined()) seen = checked_count("length", options.length, leading, keys);
  if (!options.offset.defined()) return seen;
  if (!options.is_causal) fail(ErrorKind::kInvalidArgument, kName, ": an offset needs is_causal");
  const Tensor up_to_own = checked_count("offset", options.offset, leading, keys) +
                           expand_dims(arange(query.size(-2), DType::kI32, query.device()) + 1, 1);
  return seen.defined() ? minimum(seen, up_to_own) : up_to_own;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  check_same_dtype(kName, query.dtype(), key.dtype());
  check_same_dtype(kName, query.dtype(), value.dtype());
  check_domain(kName, Domain::kFloats, query.dtype());
  const Heads heads(query, key, value);
  // With no depth every score is 0, as it is with one of zeros.
  if (query.size(-1) == 0) {
    return scaled_dot_product_attention(sum(query, -1, /*keepdims=*/true),
                                        sum(key, -1, /*keepdims=*/true), value, options);
  }

  const std::int64_t keys = key.size(-2);
  Tensors inputs = {heads.queries(query), heads.keys(key), heads.keys(value)};
  if (const Tensor& mask = options.mask; mask.defined()) {
    if (!mask.is<bool>()) check_same_dtype(kName, query.dtype(), mask.dtype());
    const Shape scores = joined({heads.all(), {query.size(-2), keys}});
    if (!broadcasts_to(mask.shape(), scores)) {
      fail(ErrorKind::kNotBroadcastable, kName, ": cannot broadcast the mask ", mask.shape(),
           " to the scores ", scores);
    }
    inputs.push_back(heads.extra(mask, keys));
  }
  if (const Tensor seen = keys_seen(options, heads.all(), query, keys); seen.defined())
    inputs.push_back(heads.extra(seen, 1));
  if (checked_dropout(kName, options.dropout) > 0)
    inputs.push_back(next_draw(nullptr, query.device()));

  const Attributes attributes = {options.scale.value_or(1 / std::sqrt(query.size(-1))),
                                 options.is_causal && !options.offset.defined(), options.dropout};
  return reshape(swapaxes(apply_all(kAttention, inputs, attributes)[0], 1, 2),
                 joined({heads.all(), {query.size(-2), value.size(-1)}}));
}

}  // namespace reel
