#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reel/training/lm/config.h"
#include "reel/training/lm/key_value_cache.h"
#include "reel/training/losses.h"
#include "reel/training/nn/layers/lora.h"
#include "reel/training/nn/module.h"

namespace reel::lm {

// Tensors by the names that GGUF gives them, such as "blk.0.attn_q.weight".
using Weights = std::map<std::string, StoredTensor>;

// The low-rank changes to some of a model's linear layers, as `nn::LoRA` has them.
struct Adapter {
  struct Factors {
    Tensor a;
    Tensor b;
  };

  Architecture architecture = Architecture::kLlama;
  double alpha = 0;                            // At 0, each change is taken as it is.
  std::map<std::string, Factors> layers = {};  // By names such as "blk.0.attn_q".
};

// A transformer that predicts each next token. It computes in f32, on weights that stay as they are
// stored and that start frozen. Tokens are integer tensors `[batch, time]`.
class Model : public nn::Module {
 public:
  // Without "output.weight" the head is tied to the table of tokens. Throws kInvalidArgument, with
  // its name, for a tensor that is missing, unknown or not of the shape that the settings imply.
  Model(const Config& config, const Weights& weights);

  const Config& config() const { return config_; }

  // The logits, `[batch, time, vocabulary]`. They are `logits(features(tokens))`.
  Tensor operator()(const Tensor& tokens) const { return logits(features(tokens)); }
  // What the last norm gives, `[batch, time, width]`.
  Tensor features(const Tensor& tokens) const;
  Tensor logits(const Tensor& features) const;
  // The cross-entropy of the logits with the tokens that should follow, as `linear_cross_entropy`.
  Tensor loss(const Tensor& features, const Tensor& labels,
              const LinearCrossEntropyOptions& options = {}) const;

  // Adds tokens to those in the cache, and gives the logits after the last, `[batch, vocabulary]`.
  Tensor next_logits(const Tensor& tokens, const KeyValueCache& cache) const;

  // Models that share this one's weights, with an adapter in the place of any that it has. The
  // first makes a new one for the linear layers of these kinds, such as "attn_q", or else for all
  // those of the blocks. An adapter's factors are the model's only trainable parameters.
  Model with_lora(const nn::LoRAOptions& options = {},
                  const std::vector<std::string>& kinds = {}) const;
  Model with_adapter(const Adapter& adapter) const;
  // The present values of its adapter.
  Adapter adapter() const;

  // Its weights, where those with an adapter are f32 and include its change.
  Weights merged_weights() const;

 private:
  using SharedWeights = std::map<std::string, nn::StoredWeight>;
  // Gives a layer's adapter, if it is to have one.
  using Adapt = std::function<std::optional<nn::LoRA>(const std::string& name, const nn::Linear&)>;

  Model(const Config& config, SharedWeights weights, const Adapt& adapt, double alpha);
  StoredTensor head() const;

  Config config_;
  SharedWeights weights_;
  double alpha_;
  std::map<std::string, nn::LoRA> adapted_;
  std::function<Tensor(const Tensor& tokens, const KeyValueCache* cache)> decoder_;
};

}  // namespace reel::lm
