#include "reel/training/optim/sgd.h"

#include "reel/core/base/fail.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/logic.h"

namespace reel::internal {
namespace {

struct SgdSettings {
  enum Index : std::uint8_t { kLearningRate, kWeightDecay, kMomentum, kNesterov };
};

Tensor sgd_update(const Update& u) {
  using enum SgdSettings::Index;
  Tensor direction = u.decayed_gradient(u.settings[kWeightDecay]);
  if (!u.slots.empty()) {
    const Tensor& momentum = u.settings[kMomentum];
    const Tensor velocity = u.store(0, direction + momentum * u.slots[0]);
    direction = where(u.settings[kNesterov] != 0, direction + momentum * velocity, velocity);
  }
  return u.choose(u.weight - u.settings[kLearningRate] * direction, u.weight);
}

}  // namespace

template <>
UpdateRule OptimizerWith<optim::SGD, optim::SGDOptions>::rule_for(
    const optim::SGDOptions& options) {
  UpdateRule rule{.name = "SGD",
                  .settings = {{"learning_rate", options.learning_rate},
                               {"weight_decay", options.weight_decay}},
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
