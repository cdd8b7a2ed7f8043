#pragma once

#include <cstdint>
#include <optional>

#include "reel/core/base/arguments.h"
#include "reel/core/ops/nn/activations.h"
#include "reel/training/nn/layers/attention.h"
#include "reel/training/nn/layers/dropout.h"
#include "reel/training/nn/layers/linear.h"
#include "reel/training/nn/layers/normalization.h"

namespace reel::nn {

// The defaults are PyTorch's. A GPT's block has `gelu`, `norm_first` and `is_causal`.
struct TransformerEncoderLayerOptions {
  std::int64_t feedforward = 2048;  // The width of the perceptron's hidden layer.
  double dropout = 0.1;
  internal::AnyFunction<Tensor, const Tensor&> activation = relu;
  double epsilon = 1e-5;
  bool norm_first = false;  // Whether a layer norm precedes each half, or follows it.
  bool bias = true;
  bool is_causal = false;
  bool rotary = false;
  double rotary_base = 10'000;
  std::optional<std::int64_t> key_value_heads = {};  // As in MultiheadAttentionOptions.
};

// `is_causal` and `rotary` are for the self-attention alone.
using TransformerDecoderLayerOptions = TransformerEncoderLayerOptions;

// A transformer block over `[batch, time, width]`: self-attention and then a perceptron, each added
// to its own input.
class TransformerEncoderLayer : public Cloneable<TransformerEncoderLayer> {
 public:
  TransformerEncoderLayer(std::int64_t width, std::int64_t heads,
                          const TransformerEncoderLayerOptions& options = {});

  Tensor operator()(const Tensor& x, const AttentionMasks& masks = {}) const;

 private:
  MultiheadAttention attention_;
  Linear widen_;
  Linear narrow_;
  LayerNorm norm1_;
  LayerNorm norm2_;
  Dropout dropout_;
  TransformerEncoderLayerOptions options_;
};

// Such a block with attention to `memory`, an encoder's output, between its two halves.
class TransformerDecoderLayer : public Cloneable<TransformerDecoderLayer> {
 public:
  TransformerDecoderLayer(std::int64_t width, std::int64_t heads,
                          const TransformerDecoderLayerOptions& options = {});

  Tensor operator()(const Tensor& x, const Tensor& memory, const AttentionMasks& masks = {},
                    const AttentionMasks& memory_masks = {}) const;

 private:
  MultiheadAttention attention_;
  MultiheadAttention cross_attention_;
  Linear widen_;
  Linear narrow_;
  LayerNorm norm1_;
  LayerNorm norm2_;
  LayerNorm norm3_;
  Dropout dropout_;
  TransformerDecoderLayerOptions options_;
};

}  // namespace reel::nn
