#include "reel/training/lm/decoder.h"

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"

namespace reel::internal {

using lm::Architecture;

SelfAttention::SelfAttention(const lm::Config& config, LayerSource& source,
                             const std::string& prefix)
    : depth_(config.head_depth), pairs_neighbours_(config.architecture == Architecture::kLlama) {
  const std::int64_t queries = config.heads * depth_;
  const std::int64_t keys = config.key_value_heads * depth_;
  if (config.architecture == Architecture::kGpt2) {
    projections_ = {source.linear(prefix + "attn_qkv", config.width, 3 * queries)};
  } else {
    projections_ = {source.linear(prefix + "attn_q", config.width, queries),
                    source.linear(prefix + "attn_k", config.width, keys),
                    source.linear(prefix + "attn_v", config.width, keys)};
  }
  output_ = source.linear(prefix + "attn_output", queries, config.width);
}

// Queries and keys meet only in dot products, so the pairs need not go back to where they were.
Tensor SelfAttention::rotated(const Tensor& x, const TokenPositions& positions) const {
  const auto& [first, cosines, sines] = positions;
  if (!cosines.defined()) return x;
  const Tensor a = pairs_neighbours_ ? slice(x, -1, 0, {}, 2) : slice(x, -1, 0, depth_ / 2);
  const Tensor b = pairs_neighbours_ ? slice(x, -1, 1, {}, 2) : slice(x, -1, depth_ / 2);
  return concat({a * cosines - b * sines, b * cosines + a * sines}, -1);
}

Tensor SelfAttention::operator()(const Tensor& x, const TokenPositions& positions,
                                 const lm::KeyValueCache::Layer* cache) const {
  std::vector<Tensor> parts =
      map_each(projections_, [&](const UnaryLayer& projection) { return projection(x); });
  if (parts.size() == 1) parts = split(parts[0], 3, -1);
  for (Tensor& part : parts)
    part = reshape(part, {x.size(0), x.size(1), part.size(2) / depth_, depth_});
  const Tensor queries = swapaxes(rotated(parts[0], positions), 1, 2);
  Tensor keys = swapaxes(rotated(parts[1], positions), 1, 2);
  Tensor values = swapaxes(parts[2], 1, 2);
  if (cache != nullptr) {
    keys = dynamic_update_slice(cache->keys, keys, 2, positions.first);
    values = dynamic_update_slice(cache->values, values, 2, positions.first);
    cache->keys.assign(keys);
    cache->values.assign(values);
  }
  const Tensor heads = scaled_dot_product_attention(queries, keys, values,
                                                    {.is_causal = true, .offset = positions.first});
  return output_(flatten(swapaxes(heads, 1, 2), 2));
}

FeedForward::FeedForward(const lm::Config& config, LayerSource& source, const std::string& prefix) {
  if (config.architecture != Architecture::kGpt2)
    gate_ = source.linear(prefix + "ffn_gate", config.width, config.feedforward);
  up_ = source.linear(prefix + "ffn_up", config.width, config.feedforward);
  down_ = source.linear(prefix + "ffn_down", config.feedforward, config.width);
}

Tensor FeedForward::operator()(const Tensor& x) const {
  if (!gate_) return down_(gelu_tanh(up_(x)));
  const Tensor gate = silu(gate_(x));
  return down_(gate * up_(x));
}

Decoder::Decoder(const lm::Config& config, LayerSource& source)
    : config_(config), token_table_(source.table("token_embd", config.vocabulary)) {
  if (config.architecture == Architecture::kGpt2)
    position_table_ = source.table("position_embd", config.context);
  for (std::int64_t i = 0; i < config.layers; ++i) {
    const std::string prefix = to_text("blk.", i, '.');
    blocks_.push_back({source.norm(prefix + "attn_norm"), SelfAttention(config, source, prefix),
                       source.norm(prefix + "ffn_norm"), FeedForward(config, source, prefix)});
  }
  last_norm_ = source.norm("output_norm");
}

Tensor Decoder::operator()(const Tensor& tokens, const lm::KeyValueCache* cache) const {
  Tensor x = take_rows(token_table_, tokens);
  TokenPositions positions;
  Tensor numbers = arange(tokens.size(1), DType::kI32, x.device());
  if (cache != nullptr) {
    positions.first = cache->length();
    numbers += positions.first;
  }
  if (position_table_) {
    x += take_rows(*position_table_, numbers);
  } else {
    const Tensor frequencies =
        tensor(config_.rotary_frequencies, {config_.head_depth / 2}, x.device());
    const Tensor angles = reshape(cast(numbers, DType::kF32), {tokens.size(1), 1, 1}) * frequencies;
    positions.cosines = cos(angles) * config_.rotary_magnitude;
    positions.sines = sin(angles) * config_.rotary_magnitude;
  }

  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    x += block.attention(block.attention_norm(x), positions,
                         cache != nullptr ? &cache->layers().at(i) : nullptr);
    // From here on nothing looks at other positions.
    if (cache != nullptr && i + 1 == blocks_.size()) x = slice(x, 1, -1);
    x += block.feedforward(block.feedforward_norm(x));
  }
  if (cache != nullptr) cache->length().assign(positions.first + tokens.size(1));
  return last_norm_(x);
}

}  // namespace reel::internal
