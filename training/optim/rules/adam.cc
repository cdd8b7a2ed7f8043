#include "reel/training/optim/rules/adam.h"

#include "reel/core/dispatch/apply.h"
#include "reel/graph/fused/adamw.h"
#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {
namespace {

using namespace internal;

// Named apart, so that neither of Adam and AdamW takes the other's state for its own.
const char* decay_name(bool is_coupled) {
  return is_coupled ? "coupled_weight_decay" : "weight_decay";
}

// One op, which has a kernel of its own.
void adam_update(Update& u, bool is_coupled) {
  const SmallVector<Tensor, 12> inputs = {u.weight,
                                          u.slot("exp_avg"),
                                          u.slot("exp_avg_sq"),
                                          u.slot("step"),
                                          full({}, true, DType::kBool, u.weight.device()),
                                          u.learning_rate(),
                                          u.setting("beta1"),
                                          u.setting("beta2"),
                                          u.setting("epsilon"),
                                          u.setting(decay_name(is_coupled)),
                                          u.gradient};
  const Tensors results = apply_all(kAdamW, inputs, {is_coupled});
  u.weight = results[AdamWInput::kWeight];
  u.slot("exp_avg") = results[AdamWInput::kMean];
  u.slot("exp_avg_sq") = results[AdamWInput::kSquare];
  u.slot("step") = results[AdamWInput::kStep];
}

void amsgrad_update(Update& u, bool is_coupled) {
  const Tensor& decay = u.setting(decay_name(is_coupled));
  const Tensor gradient = is_coupled ? decayed_gradient(u, decay) : u.gradient;
  if (!is_coupled) decay_weight(u, decay);
  count_step(u);
  Tensor& mean = u.slot("exp_avg");
  Tensor& square = u.slot("exp_avg_sq");
  Tensor& peak = u.slot("max_exp_avg_sq");
  mean += (1 - u.setting("beta1")) * (gradient - mean);
  square += (1 - u.setting("beta2")) * (squared_parts(gradient) - square);
  peak = by_parts(peak, square, maximum);
  const Tensor rate = real(u.learning_rate()) / start_up_bias(u, "beta1");
  const Tensor correction = rsqrt(start_up_bias(u, "beta2"));
  u.weight -= by_parts(mean, peak, [&](const Tensor& m, const Tensor& v) {
    return rate * m / (sqrt(v) * correction + real(u.setting("epsilon")));
  });
}

Rule adam_rule(const auto& options, bool is_coupled) {
  Rule rule{.name = is_coupled ? "Adam" : "AdamW",
            .settings = {{"learning_rate", options.learning_rate},
                         {"beta1", options.beta1, Setting::kFraction},
                         {"beta2", options.beta2, Setting::kFraction},
                         {"epsilon", options.epsilon},
                         {decay_name(is_coupled), options.weight_decay}},
            .slots = {{"exp_avg"}, {"exp_avg_sq"}, Slot::counter("step")},
            .update = [is_coupled, update = options.amsgrad ? amsgrad_update : adam_update](
                          Update& u) { update(u, is_coupled); }};
  if (options.amsgrad) rule.slots.push_back({"max_exp_avg_sq"});
  return rule;
}

}  // namespace

Rule AdamOptions::rule() const { return adam_rule(*this, /*is_coupled=*/true); }

Rule AdamWOptions::rule() const { return adam_rule(*this, /*is_coupled=*/false); }

}  // namespace reel::optim
