#include "reel/training/nn/layers/transformer.h"

#include "reel/core/ops/arithmetic.h"

namespace reel::nn {
namespace {

using BlockOptions = TransformerEncoderLayerOptions;

MultiheadAttention attention_for(std::int64_t width, std::int64_t heads,
                                 const BlockOptions& options, bool rotary) {
  return {width,
          heads,
          {options.dropout, options.bias, rotary, options.rotary_base, options.key_value_heads}};
}

LayerNorm norm_for(std::int64_t width, const BlockOptions& options) {
  return LayerNorm(width, {options.epsilon, options.bias});
}

// What passes through a block, to which each of its parts adds.
struct ResidualStream {
  void add(const LayerNorm& norm, const auto& part) {
    value = options.norm_first ? value + dropout(part(norm(value)))
                               : norm(value + dropout(part(value)));
  }

  void add_self_attention(const LayerNorm& norm, const MultiheadAttention& attention,
                          AttentionMasks masks) {
    masks.is_causal |= options.is_causal;
    add(norm, [&](const Tensor& x) { return attention(x, masks); });
  }

  void add_perceptron(const LayerNorm& norm, const Linear& widen, const Linear& narrow) {
    add(norm, [&](const Tensor& x) { return narrow(dropout(options.activation(widen(x)))); });
  }

  Tensor value;
  const BlockOptions& options;
  const Dropout& dropout;
};

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(std::int64_t width, std::int64_t heads,
                                                 const TransformerEncoderLayerOptions& options)
    : attention_(
          register_module("self_attn", attention_for(width, heads, options, options.rotary))),
      widen_(register_module("linear1", Linear(width, options.feedforward, {options.bias}))),
      narrow_(register_module("linear2", Linear(options.feedforward, width, {options.bias}))),
      norm1_(register_module("norm1", norm_for(width, options))),
      norm2_(register_module("norm2", norm_for(width, options))),
      dropout_(register_module("dropout", Dropout(options.dropout))),
      options_(options) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& x, const AttentionMasks& masks) const {
  const LayerScope scope(*this);
  ResidualStream stream{x, options_, dropout_};
  stream.add_self_attention(norm1_, attention_, masks);
  stream.add_perceptron(norm2_, widen_, narrow_);
  return stream.value;
}

TransformerDecoderLayer::TransformerDecoderLayer(std::int64_t width, std::int64_t heads,
                                                 const TransformerDecoderLayerOptions& options)
    : attention_(
          register_module("self_attn", attention_for(width, heads, options, options.rotary))),
      cross_attention_(register_module("multihead_attn",
                                       attention_for(width, heads, options, /*rotary=*/false))),
      widen_(register_module("linear1", Linear(width, options.feedforward, {options.bias}))),
      narrow_(register_module("linear2", Linear(options.feedforward, width, {options.bias}))),
      norm1_(register_module("norm1", norm_for(width, options))),
      norm2_(register_module("norm2", norm_for(width, options))),
      norm3_(register_module("norm3", norm_for(width, options))),
      dropout_(register_module("dropout", Dropout(options.dropout))),
      options_(options) {}

Tensor TransformerDecoderLayer::operator()(const Tensor& x, const Tensor& memory,
                                           const AttentionMasks& masks,
                                           const AttentionMasks& memory_masks) const {
  const LayerScope scope(*this);
  ResidualStream stream{x, options_, dropout_};
  stream.add_self_attention(norm1_, attention_, masks);
  stream.add(norm2_,
             [&](const Tensor& t) { return cross_attention_(t, memory, memory, memory_masks); });
  stream.add_perceptron(norm3_, widen_, narrow_);
  return stream.value;
}

}  // namespace reel::nn
