#include "reel/training/nn/layers/transformer.h"

#include "reel/core/ops/arithmetic.h"

namespace reel::nn {

TransformerEncoderLayer::TransformerEncoderLayer(std::int64_t width, std::int64_t heads,
                                                 const TransformerEncoderLayerOptions& options)
    : attention_(
          register_module("self_attn", MultiheadAttention(width, heads,
                                                          {.dropout = options.dropout,
                                                           .bias = options.bias,
                                                           .rotary = options.rotary,
                                                           .rotary_base = options.rotary_base}))),
      widen_(register_module("linear1", Linear(width, options.feedforward, {options.bias}))),
      narrow_(register_module("linear2", Linear(options.feedforward, width, {options.bias}))),
      norm1_(register_module("norm1", LayerNorm(width, {options.epsilon, options.bias}))),
      norm2_(register_module("norm2", LayerNorm(width, {options.epsilon, options.bias}))),
      dropout_(register_module("dropout", Dropout(options.dropout))),
      options_(options) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& x, const AttentionMasks& masks) const {
  const auto attend = [&](const Tensor& t) {
    return attention_(t,
                      {masks.mask, masks.key_padding_mask, masks.is_causal || options_.is_causal});
  };
  const auto perceive = [&](const Tensor& t) {
    return narrow_(dropout_(options_.activation(widen_(t))));
  };
  const auto add = [&](const Tensor& t, const auto& half, const LayerNorm& norm) {
    return options_.norm_first ? t + dropout_(half(norm(t))) : norm(t + dropout_(half(t)));
  };
  return add(add(x, attend, norm1_), perceive, norm2_);
}

}  // namespace reel::nn
