#include "reel/training/optim/adagrad.h"

#include "reel/core/ops/composite.h"
#include "reel/training/optim/by_parts.h"

namespace reel::internal {
namespace {

struct AdagradSettings {
  enum Index : std::uint8_t { kLearningRate, kEpsilon, kInitial, kWeightDecay };
};

Tensor adagrad_update(const Update& u) {
  using enum AdagradSettings::Index;
  const Tensor gradient =
      u.settings.size() > kWeightDecay ? u.decayed_gradient(u.settings[kWeightDecay]) : u.gradient;
  const Tensor sum = u.slots[0] + where(u.enabled, squared_parts(gradient), 0);
  u.slots[0].assign(sum);
  const Tensor step = by_parts(gradient, sum, [&](const Tensor& g, const Tensor& squares) {
    const Tensor size = sqrt(squares + real(u.settings[kInitial])) + real(u.settings[kEpsilon]);
    return chain(g, real(u.settings[kLearningRate]) / size);
  });
  return u.weight - where(u.enabled, step, 0);
}

}  // namespace

template <>
UpdateRule OptimizerWith<optim::Adagrad, optim::AdagradOptions>::rule_for(
    const optim::AdagradOptions& options) {
  UpdateRule rule{.name = "Adagrad",
                  .settings = {{"learning_rate", options.learning_rate},
                               {"epsilon", options.epsilon},
                               {"initial_accumulator", options.initial_accumulator}},
                  .slots = {{"sum"}},
                  .squares_gradient = true,
                  .skips_zero_rows = options.weight_decay == 0,
                  .update = adagrad_update};
  if (options.weight_decay != 0) rule.settings.push_back({"weight_decay", options.weight_decay});
  return rule;
}

}  // namespace reel::internal
