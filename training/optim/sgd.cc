#include "reel/training/optim/sgd.h"

#include "reel/core/ops/arithmetic.h"

namespace reel::optim {
namespace {

enum Setting : std::uint8_t { kLearningRate, kWeightDecay, kMomentum };

Tensor update(const Tensor& weight, const Tensor& gradient, std::span<const Variable> slots,
              std::span<const Tensor> settings) {
  Tensor direction = gradient + settings[kWeightDecay] * weight;
  if (!slots.empty()) {
    direction += settings[kMomentum] * slots[0];
    slots[0].assign(direction);
  }
  return weight - settings[kLearningRate] * direction;
}

internal::UpdateRule rule_for(const SGDOptions& options) {
  internal::UpdateRule rule{.name = "SGD",
                            .settings = {{"learning_rate", options.learning_rate},
                                         {"weight_decay", options.weight_decay}},
                            .update = update};
  if (options.momentum != 0) {
    rule.settings.push_back({"momentum", options.momentum});
    rule.slots.push_back({"momentum_buffer"});
  }
  return rule;
}

}  // namespace

SGD::SGD(const std::vector<Variable>& parameters, const SGDOptions& options)
    : Optimizer(parameters, rule_for(options)) {}

}  // namespace reel::optim
