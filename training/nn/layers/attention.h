#pragma once

#include <cstdint>
#include <optional>

#include "reel/training/nn/layers/linear.h"
#include "reel/training/nn/module.h"

namespace reel::nn {

// For `rotate_by_position`.
struct RotaryOptions {
  double base = 10'000;
  std::int64_t first_position = 0;
};

// Rotary positions for `[..., time, depth]`. Elements i and i + depth / 2 are a pair, which turns
// by an angle of position * base^(-2i / depth).
Tensor rotate_by_position(const Tensor& x, const RotaryOptions& options = {});

// For MultiheadAttention.
struct MultiheadAttentionOptions {
  double dropout = 0;  // On the attention weights, in training mode.
  bool bias = true;
  bool rotary = false;  // Whether each head's queries and keys get `rotate_by_position`.
  double rotary_base = 10'000;
  // For grouped-query attention: fewer heads of keys and values, each of which serves a run of
  // query heads. It must divide their number.
  std::optional<std::int64_t> key_value_heads = {};
};

// Which keys each query may see. The three combine, and a query that sees none attends to zeros.
struct AttentionMasks {
  // As in PyTorch's layers: true where a query may not look, or else added to the scores.
  // It is `[queries, keys]` or `[batch * heads, queries, keys]`, as there, or else has four axes
  // that broadcast to `[batch, heads, queries, keys]`.
  Tensor mask = {};
  // A bool `[batch, keys]`, true for the keys that are padding.
  Tensor key_padding_mask = {};
  bool is_causal = false;
};

// Attention over `[batch, time, width]`, with or without the batch.
class MultiheadAttention : public Cloneable<MultiheadAttention> {
 public:
  MultiheadAttention(std::int64_t width, std::int64_t heads,
                     const MultiheadAttentionOptions& options = {});

  // Self-attention.
  Tensor operator()(const Tensor& x, const AttentionMasks& masks = {}) const;
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionMasks& masks = {}) const;

  // The projections of the query, the key and the value, one above the other.
  const Variable& in_proj_weight() const { return in_weight_; }
  const std::optional<Variable>& in_proj_bias() const { return in_bias_; }
  const Linear& out_proj() const { return out_; }

 private:
  void check_input(const Tensor& x) const;
  std::vector<Tensor> in_three(const Tensor& packed, std::int64_t axis) const;
  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value,
                const AttentionMasks& masks) const;

  Variable in_weight_;
  std::optional<Variable> in_bias_;
  Linear out_;
  std::int64_t heads_;
  MultiheadAttentionOptions options_;
};

}  // namespace reel::nn
