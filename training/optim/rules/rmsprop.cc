#include "reel/training/optim/rules/rmsprop.h"

#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {

using namespace internal;

Rule RMSpropOptions::rule() const {
  const auto update = [options = *this](Update& u) {
    const auto average = [&](const char* slot, const Tensor& seen) {
      return u.slot(slot) = u.setting("alpha") * u.slot(slot) + (1 - u.setting("alpha")) * seen;
    };
    const Tensor gradient = decayed_gradient(u, u.setting("weight_decay"));
    Tensor spread = average("square_avg", squared_parts(gradient));
    if (options.centered) spread -= squared_parts(average("grad_avg", gradient));
    // Rounding can take a centered variance below 0.
    Tensor direction = by_parts(gradient, spread, [&](const Tensor& g, const Tensor& variance) {
      return g / (sqrt(relu(variance)) + real(u.setting("epsilon")));
    });
    if (options.momentum != 0) {
      Tensor& velocity = u.slot("momentum_buffer");
      direction = velocity = u.setting("momentum") * velocity + direction;
    }
    u.weight -= u.learning_rate() * direction;
  };
  Rule rule{.name = "RMSprop",
            .settings = {{"learning_rate", learning_rate},
                         {"alpha", alpha, Setting::kFraction},
                         {"epsilon", epsilon},
                         {"weight_decay", weight_decay}},
            .slots = {{"square_avg"}},
            .update = update};
  if (centered) rule.slots.push_back({"grad_avg"});
  if (momentum != 0) {
    rule.settings.push_back({"momentum", momentum});
    rule.slots.push_back({"momentum_buffer"});
  }
  return rule;
}

}  // namespace reel::optim
