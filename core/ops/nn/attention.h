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
};

// `query` is `[..., queries, depth]`, `key` `[..., keys, depth]` and `value` `[..., keys, width]`,
// and their leading axes broadcast. A query that may see no key gives zeros, with zero gradients.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace reel
