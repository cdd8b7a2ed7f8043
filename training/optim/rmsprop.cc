#include "reel/training/optim/rmsprop.h"

#include "reel/core/ops.h"
#include "reel/training/optim/by_parts.h"

namespace reel::internal {
namespace {

struct RmsPropSettings {
  enum Index : std::uint8_t { kLearningRate, kAlpha, kEpsilon, kWeightDecay, kMomentum };
};

// The slots are the mean square, then the mean if it is centered, then the velocity if it has one.
Tensor rmsprop_update(const Update& u) {
  using enum RmsPropSettings::Index;
  const bool has_momentum = u.settings.size() > kMomentum;
  const bool is_centered = u.slots.size() > (has_momentum ? 2 : 1);
  const auto average = [&](std::size_t slot, const Tensor& seen) {
    return u.store(slot, u.settings[kAlpha] * u.slots[slot] + (1 - u.settings[kAlpha]) * seen);
  };
  const Tensor gradient = u.decayed_gradient(u.settings[kWeightDecay]);
  Tensor spread = average(0, squared_parts(gradient));
  if (is_centered) spread -= squared_parts(average(1, gradient));
  // Rounding can take a centered variance below 0.
  Tensor direction = by_parts(gradient, spread, [&](const Tensor& g, const Tensor& variance) {
    return g / (sqrt(relu(variance)) + real(u.settings[kEpsilon]));
  });
  if (has_momentum)
    direction = u.store(u.slots.size() - 1, u.settings[kMomentum] * u.slots.back() + direction);
  return u.choose(u.weight - u.settings[kLearningRate] * direction, u.weight);
}

}  // namespace

template <>
UpdateRule OptimizerWith<optim::RMSprop, optim::RMSpropOptions>::rule_for(
    const optim::RMSpropOptions& options) {
  UpdateRule rule{.name = "RMSprop",
                  .settings = {{"learning_rate", options.learning_rate},
                               {"alpha", options.alpha, /*is_fraction=*/true},
                               {"epsilon", options.epsilon},
                               {"weight_decay", options.weight_decay}},
                  .slots = {{"square_avg"}},
                  .squares_gradient = true,
                  .update = rmsprop_update};
  if (options.centered) rule.slots.push_back({"grad_avg"});
  if (options.momentum != 0) {
    rule.settings.push_back({"momentum", options.momentum});
    rule.slots.push_back({"momentum_buffer"});
  }
  return rule;
}

}  // namespace reel::internal
