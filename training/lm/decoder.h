#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reel/training/lm/config.h"
#include "reel/training/lm/key_value_cache.h"
#include "reel/training/nn/stored_weight.h"

// The arithmetic of a language model, from its tokens to its features.
namespace reel::internal {

using UnaryLayer = std::function<Tensor(const Tensor&)>;

// Makes a model's layers, each from the weights that have its name.
class LayerSource {
 public:
  virtual ~LayerSource() = default;

  virtual nn::StoredWeight table(const std::string& name, std::int64_t rows) = 0;
  virtual UnaryLayer norm(const std::string& name) = 0;
  virtual UnaryLayer linear(const std::string& name, std::int64_t inputs, std::int64_t outputs) = 0;
};

// Where the tokens of one call stand in their sequence.
struct TokenPositions {
  Tensor first;  // Undefined without a cache, where it is 0.
  // Of each token's angles, as `[time, 1, pairs]`. Undefined where positions are learnt.
  Tensor cosines;
  Tensor sines;
};

class SelfAttention {
 public:
  SelfAttention(const lm::Config& config, LayerSource& source, const std::string& prefix);

  Tensor operator()(const Tensor& x, const TokenPositions& positions,
                    const lm::KeyValueCache::Layer* cache) const;

 private:
  Tensor rotated(const Tensor& x, const TokenPositions& positions) const;

  std::int64_t depth_;
  bool pairs_neighbours_;
  // The query's, the key's and the value's, or one that gives all three.
  std::vector<UnaryLayer> projections_;
  UnaryLayer output_;
};

class FeedForward {
 public:
  FeedForward(const lm::Config& config, LayerSource& source, const std::string& prefix);

  Tensor operator()(const Tensor& x) const;

 private:
  UnaryLayer gate_;  // GPT-2 has none.
  UnaryLayer up_;
  UnaryLayer down_;
};

class Decoder {
 public:
  Decoder(const lm::Config& config, LayerSource& source);

  // With a cache, it adds the tokens to that, and gives the features of the last one alone.
  Tensor operator()(const Tensor& tokens, const lm::KeyValueCache* cache) const;

 private:
  struct Block {
    UnaryLayer attention_norm;
    SelfAttention attention;
    UnaryLayer feedforward_norm;
    FeedForward feedforward;
  };

  lm::Config config_;
  nn::StoredWeight token_table_;
  std::optional<nn::StoredWeight> position_table_;
  std::vector<Block> blocks_;
  UnaryLayer last_norm_;
};

}  // namespace reel::internal
