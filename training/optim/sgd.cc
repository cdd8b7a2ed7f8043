#include "reel/training/optim/sgd.h"

#include "reel/core/base/fail.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/logic.h"

namespace reel::internal {
namespace {

struct SgdSettings {
  enum Index : std::uint8_t { kLearningRate, kWeightDecay, kMomentum, kNesterov };
};

Tensor sgd_update(const Update& u) {
  using enum SgdSettings::Index;
  const Tensor& decay = u.settings[kWeightDecay];
  const Tensor& rate = u.settings[kLearningRate];
  if (u.slots.empty()) {
    // In two parts, so that with no decay a plan touches only the rows that a sparse gradient has.
    const Tensor decayed =
        where(u.enabled & (decay != 0), u.weight - rate * decay * u.weight, u.weight);
    return decayed - where(u.enabled, chain(u.gradient, rate), 0);
  }
  const Tensor gradient = u.decayed_gradient(decay);
  const Tensor& momentum = u.settings[kMomentum];
  const Tensor velocity = u.store(0, gradient + momentum * u.slots[0]);
  const Tensor direction =
      where(u.settings[kNesterov] != 0, gradient + momentum * velocity, velocity);
  return u.choose(u.weight - rate * direction, u.weight);
}

}  // namespace

template <>
UpdateRule OptimizerWith<optim::SGD, optim::SGDOptions>::rule_for(
    const optim::SGDOptions& options) {
  UpdateRule rule{.name = "SGD",
                  .settings = {{"learning_rate", options.learning_rate},
                               {"weight_decay", options.weight_decay}},
                  .skips_zero_rows = options.momentum == 0 && options.weight_decay == 0,
                  .update = sgd_update};
  if (options.momentum != 0) {
    rule.settings.push_back({"momentum", options.momentum});
    rule.settings.push_back({"nesterov", options.nesterov ? 1.0 : 0.0});
    rule.slots.push_back({"momentum_buffer"});
  } else if (options.nesterov) {
    fail(ErrorKind::kInvalidArgument, "SGD: nesterov needs a momentum above 0");
  }
  return rule;
}

}  // namespace reel::internal
