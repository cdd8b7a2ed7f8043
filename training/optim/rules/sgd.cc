#include "reel/training/optim/rules/sgd.h"

#include "reel/core/base/fail.h"
#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {
namespace {

using namespace internal;

// In two parts, so that with no decay a plan touches only the rows that a sparse gradient has.
void descend(Update& u) {
  decay_weight(u, u.setting("weight_decay"));
  u.weight -= chain(u.gradient, u.learning_rate());
}

void descend_with_momentum(Update& u) {
  const Tensor gradient = decayed_gradient(u, u.setting("weight_decay"));
  const Tensor& momentum = u.setting("momentum");
  Tensor& velocity = u.slot("momentum_buffer");
  velocity = gradient + momentum * velocity;
  u.weight -= u.learning_rate() *
              where(u.setting("nesterov") != 0, gradient + momentum * velocity, velocity);
}

}  // namespace

Rule SGDOptions::rule() const {
  Rule rule{.name = "SGD",
            .settings = {{"learning_rate", learning_rate}, {"weight_decay", weight_decay}},
            .update = momentum != 0 ? descend_with_momentum : descend,
            .squares_gradient = false,
            .skips_zero_rows = momentum == 0 && weight_decay == 0};
  if (momentum != 0) {
    rule.settings.push_back({"momentum", momentum});
    rule.settings.push_back({"nesterov", nesterov ? 1.0 : 0.0});
    rule.slots.push_back({"momentum_buffer"});
  } else if (nesterov) {
    fail(ErrorKind::kInvalidArgument, "SGD: nesterov needs a momentum above 0");
  }
  return rule;
}

}  // namespace reel::optim
