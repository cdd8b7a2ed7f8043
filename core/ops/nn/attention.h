#pragma once

#include <optional>

#include "reel/core/tensor/tensor.h"

namespace reel {

// For `scaled_dot_product_attention`.
struct AttentionOptions {
  // Broadcasts to `[..., queries, keys]`. A bool one is true where a query may look, and any other
  // is added to the scores.
  Tensor mask = {};
  // Whether query i sees only the keys up to i, counted from the first. It combines with the mask.
  bool is_causal = false;
  // What the scores are multiplied by: 1 / sqrt(depth), unless given.
  std::optional<double> scale = {};
  // The rate of `dropout` on the attention weights.
  double dropout = 0;
  // These two serve a cache of keys and values. Each is an integer tensor, from 0 to the number of
  // keys, that broadcasts to the leading axes. Only the first `length` keys are seen, or cost time.
  Tensor length = {};
  // With `is_causal`, the position of the first query, so that query i sees the keys up to
  // i + offset.
  Tensor offset = {};
};

// `query` is `[..., queries, depth]`, `key` `[..., keys, depth]` and `value` `[..., keys, width]`,
// and their leading axes broadcast. The last of those is the heads, of which keys and values may
// have any number that divides the queries': each then serves a run of query heads. A query that
// may see no key gives zeros, with zero gradients, and what it may not see cannot make it NaN.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace reel
