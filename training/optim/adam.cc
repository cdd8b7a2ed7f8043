#include "reel/training/optim/adam.h"

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/adamw.h"

namespace reel::internal {
namespace {

// The slots and settings are declared in the order of AdamWInput.
template <bool kCoupled>
Tensor adam_update(const Update& u) {
  SmallVector<Tensor, 12> inputs = {u.weight};
  inputs.append(u.slots.begin(), u.slots.end());
  inputs.push_back(u.enabled);
  inputs.append(u.settings.begin(), u.settings.end());
  inputs.push_back(u.gradient);
  const Tensors results = apply_all(kAdamW, inputs, {kCoupled});
  for (std::size_t i = 0; i < u.slots.size(); ++i) u.slots[i].assign(results[i + 1]);
  return results[0];
}

template <bool kCoupled>
UpdateRule adam_rule(const auto& options) {
  return {.name = kCoupled ? "Adam" : "AdamW",
          .settings = {{"learning_rate", options.learning_rate},
                       {"beta1", options.beta1, /*is_fraction=*/true},
                       {"beta2", options.beta2, /*is_fraction=*/true},
                       {"epsilon", options.epsilon},
                       // Named apart, so that neither takes the other's state for its own.
                       {kCoupled ? "coupled_weight_decay" : "weight_decay", options.weight_decay}},
          .slots = {{"exp_avg"}, {"exp_avg_sq"}, {"step", /*is_count=*/true}},
          .squares_gradient = true,
          .update = adam_update<kCoupled>};
}

}  // namespace

template <>
UpdateRule OptimizerWith<optim::Adam, optim::AdamOptions>::rule_for(
    const optim::AdamOptions& options) {
  return adam_rule</*kCoupled=*/true>(options);
}

template <>
UpdateRule OptimizerWith<optim::AdamW, optim::AdamWOptions>::rule_for(
    const optim::AdamWOptions& options) {
  return adam_rule</*kCoupled=*/false>(options);
}

}  // namespace reel::internal
