#include "reel/training/optim/rules/lion.h"

#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {
namespace {

using namespace internal;

void lion_update(Update& u) {
  Tensor& momentum = u.slot("exp_avg");
  const auto mixed = [&](const char* beta) {
    return u.setting(beta) * momentum + (1 - u.setting(beta)) * u.gradient;
  };
  const Tensor direction = mixed("beta1");
  decay_weight(u, u.setting("weight_decay"));
  u.weight -= u.learning_rate() * by_parts(direction, direction,
                                           [](const Tensor& x, const Tensor&) { return sign(x); });
  momentum = mixed("beta2");
}

}  // namespace

Rule LionOptions::rule() const {
  return {.name = "Lion",
          .settings = {{"learning_rate", learning_rate},
                       {"beta1", beta1, Setting::kFraction},
                       {"beta2", beta2, Setting::kFraction},
                       {"weight_decay", weight_decay}},
          .slots = {{"exp_avg"}},
          .update = lion_update,
          .squares_gradient = false};
}

}  // namespace reel::optim
