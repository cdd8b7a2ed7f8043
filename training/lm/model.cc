#include "reel/training/lm/model.h"

#include <algorithm>
#include <set>
#include <utility>

#include <absl/strings/str_join.h>

#include "reel/core/base/fail.h"
#include "reel/core/base/files/json.h"
#include "reel/core/ops.h"
#include "reel/training/lm/decoder.h"

namespace reel::lm {
namespace {

using namespace internal;

// Vectors are few and small, and are used in f32.
std::map<std::string, nn::StoredWeight> as_variables(const Weights& weights) {
  std::map<std::string, nn::StoredWeight> variables;
  for (const auto& [name, weight] : weights) {
    if (!weight.format && !is_floating(weight.data.dtype()))
      fail(ErrorKind::kInvalidArgument, "the tensor ", excerpt(name), " is ", weight.data.dtype(),
           ", expected floats or quantised blocks");
    variables.emplace(name, weight.data.rank() == 1 ? StoredTensor{dequantize(weight)} : weight);
  }
  return variables;
}

// The layers of a model, as a module that holds them.
class Layers final : public nn::Module, public LayerSource {
 public:
  using Adapt = std::function<std::optional<nn::LoRA>(const std::string&, const nn::Linear&)>;

  Layers(const Config& config, const std::map<std::string, nn::StoredWeight>& weights,
         const Adapt& adapt)
      : config_(config), weights_(weights), adapt_(adapt) {}

  nn::StoredWeight table(const std::string& name, std::int64_t rows) override {
    return register_weight(name + ".weight", weight(name + ".weight", {rows, config_.width}));
  }

  UnaryLayer norm(const std::string& name) override {
    const auto vector = [&](const std::string& path) {
      return register_weight(path, weight(path, {config_.width})).variable();
    };
    const Variable scale = vector(name + ".weight");
    const double epsilon = config_.norm_epsilon;
    if (config_.architecture != Architecture::kGpt2)
      return [=](const Tensor& x) { return rms_norm(x, cast(scale, x.dtype()), epsilon); };
    return [=, bias = vector(name + ".bias")](const Tensor& x) {
      return layer_norm(x, cast(scale, x.dtype()), cast(bias, x.dtype()), epsilon);
    };
  }

  UnaryLayer linear(const std::string& name, std::int64_t inputs, std::int64_t outputs) override {
    std::optional<Variable> bias;
    if (config_.architecture == Architecture::kGpt2 || weights_.contains(name + ".bias"))
      bias = weight(name + ".bias", {outputs}).variable();
    const nn::Linear base(weight(name + ".weight", {outputs, inputs}), bias);
    if (const std::optional<nn::LoRA> adapted = adapt_(name, base))
      return register_module(name, *adapted);
    return register_module(name, base);
  }

  void check_all_used() const {
    for (const auto& [name, unused] : weights_) {
      if (!used_.contains(name))
        fail(ErrorKind::kInvalidArgument, "the tensor ", excerpt(name), " is no part of a ",
             config_.architecture, " model of ", config_.layers, " layers");
    }
  }

 private:
  const nn::StoredWeight& weight(const std::string& name, const Shape& shape) {
    const auto found = weights_.find(name);
    if (found == weights_.end())
      fail(ErrorKind::kInvalidArgument, "the tensor \"", name, "\" is missing");
    if (found->second.shape() != shape) {
      fail(ErrorKind::kInvalidArgument, "the tensor \"", name, "\" has shape ",
           found->second.shape(), ", but the settings imply ", shape);
    }
    used_.insert(name);
    return found->second;
  }

  const Config& config_;
  const std::map<std::string, nn::StoredWeight>& weights_;
  const Adapt& adapt_;
  std::set<std::string> used_;
};

void check_tokens(const Tensor& tokens, std::int64_t most, const char* limit) {
  if (tokens.rank() != 2 || tokens.size(1) == 0)
    fail(ErrorKind::kShape, "Model: the tokens have shape ", tokens.shape(),
         ", expected [batch,time] with a token or more");
  if (tokens.size(1) > most)
    fail(ErrorKind::kShape, "Model: ", tokens.size(1), " tokens are more than ", limit, most);
}

}  // namespace

Model::Model(const Config& config, const Weights& weights)
    : Model(config, as_variables(weights), [](const auto&...) { return std::nullopt; }, 0) {}

Model::Model(const Config& config, SharedWeights weights, const Adapt& adapt, double alpha)
    : config_(config), weights_(std::move(weights)), alpha_(alpha) {
  check_sizes(config);
  const Adapt noting = [&](const std::string& name, const nn::Linear& base) {
    std::optional<nn::LoRA> adapted = adapt(name, base);
    if (adapted) adapted_.emplace(name, *adapted);
    return adapted;
  };
  Layers layers(config, weights_, noting);
  decoder_ = Decoder(config, layers);
  if (weights_.contains("output.weight")) layers.table("output", config.vocabulary);
  layers.check_all_used();
  static_cast<nn::Module&>(*this) = layers;
  describe(to_text("Model(", config.architecture, ')'));
}

Tensor Model::features(const Tensor& tokens) const {
  check_tokens(tokens, config_.context, "the context of ");
  return decoder_(tokens, nullptr);
}

StoredTensor Model::head() const {
  return weights_.at(weights_.contains("output.weight") ? "output.weight" : "token_embd.weight");
}

Tensor Model::logits(const Tensor& features) const { return linear(features, head()); }

Tensor Model::loss(const Tensor& features, const Tensor& labels,
                   const LinearCrossEntropyOptions& options) const {
  return linear_cross_entropy(features, head(), labels, options);
}

Tensor Model::next_logits(const Tensor& tokens, const KeyValueCache& cache) const {
  check_tokens(tokens, cache.room(), "the cache's room for ");
  const Shape expected = {tokens.size(0), config_.key_value_heads, cache.room(),
                          config_.head_depth};
  if (std::ssize(cache.layers()) != config_.layers || cache.layers()[0].keys.shape() != expected)
    fail(ErrorKind::kShape, "Model: the cache is for another model, or for a batch other than ",
         tokens.size(0));
  return logits(squeeze(decoder_(tokens, &cache), 1));
}

Model Model::with_lora(const nn::LoRAOptions& options,
                       const std::vector<std::string>& kinds) const {
  if (options.alpha == 0) fail(ErrorKind::kInvalidArgument, "with_lora: alpha must not be 0");
  std::set<std::string> known;
  const auto adapt = [&](const std::string& name, const nn::Linear& base) {
    const std::string& kind = *known.insert(name.substr(name.rfind('.') + 1)).first;
    const bool is_chosen = kinds.empty() || std::ranges::count(kinds, kind) > 0;
    return is_chosen ? std::optional(nn::LoRA(base, options)) : std::nullopt;
  };
  Model adapted(config_, weights_, adapt, options.alpha);
  for (const std::string& kind : kinds) {
    if (!known.contains(kind))
      fail(ErrorKind::kInvalidArgument, "an adapter cannot change the layers ", excerpt(kind),
           "; the model has ", absl::StrJoin(known, ", "));
  }
  return adapted;
}

Model Model::with_adapter(const Adapter& adapter) const {
  if (adapter.architecture != config_.architecture) {
    fail(ErrorKind::kInvalidArgument, "the adapter is for a ", adapter.architecture,
         " model, and this is a ", config_.architecture);
  }
  const auto adapt = [&](const std::string& name,
                         const nn::Linear& base) -> std::optional<nn::LoRA> {
    const auto found = adapter.layers.find(name);
    if (found == adapter.layers.end()) return std::nullopt;
    const auto& [a, b] = found->second;
    try {
      return nn::LoRA(
          base, a, b,
          {.alpha = adapter.alpha != 0 ? adapter.alpha : static_cast<double>(a.size(0))});
    } catch (const Error& error) {
      fail(error.kind(), "the adapter does not suit the layer ", name, ": ", error.what());
    }
  };
  Model adapted(config_, weights_, adapt, adapter.alpha);
  for (const auto& [name, factors] : adapter.layers) {
    if (!adapted.adapted_.contains(name))
      fail(ErrorKind::kInvalidArgument, "the adapter changes ", excerpt(name),
           ", which is no linear layer of this model's blocks");
  }
  return adapted;
}

Adapter Model::adapter() const {
  Adapter adapter{config_.architecture, alpha_};
  for (const auto& [name, layer] : adapted_)
    adapter.layers[name] = {layer.a().value(), layer.b().value()};
  return adapter;
}

Weights Model::merged_weights() const {
  Weights merged;
  for (const auto& [name, weight] : weights_)
    merged[name] = {weight.variable().value(), weight.format()};
  for (const auto& [name, layer] : adapted_)
    merged[name + ".weight"] = layer.merged().stored_weight();
  return merged;
}

}  // namespace reel::lm
