#include "reel/training/optim/rules/adagrad.h"

#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {

using namespace internal;

Rule AdagradOptions::rule() const {
  const auto update = [decays = weight_decay != 0](Update& u) {
    const Tensor gradient = decays ? decayed_gradient(u, u.setting("weight_decay")) : u.gradient;
    u.slot("sum") += squared_parts(gradient);
    u.weight -= by_parts(gradient, u.slot("sum"), [&](const Tensor& g, const Tensor& squares) {
      const Tensor size =
          sqrt(squares + real(u.setting("initial_accumulator"))) + real(u.setting("epsilon"));
      return chain(g, real(u.learning_rate()) / size);
    });
  };
  Rule rule{.name = "Adagrad",
            .settings = {{"learning_rate", learning_rate},
                         {"epsilon", epsilon},
                         {"initial_accumulator", initial_accumulator}},
            .slots = {{"sum"}},
            .update = update,
            .skips_zero_rows = weight_decay == 0};
  if (weight_decay != 0) rule.settings.push_back({"weight_decay", weight_decay});
  return rule;
}

}  // namespace reel::optim
