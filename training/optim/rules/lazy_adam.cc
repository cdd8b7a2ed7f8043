#include "reel/training/optim/rules/lazy_adam.h"

#include <algorithm>

#include "reel/training/optim/rules/formulas.h"

namespace reel::optim {
namespace {

using namespace internal;

// Each change is added, and is 0 outside the rows in use, so that a plan computes only those.
void lazy_adam_update(Update& u) {
  const Tensor& gradient = u.gradient;
  const Shape within_a_row = axes_from(std::min<std::int64_t>(gradient.rank(), 1), gradient.rank());
  const Tensor is_used = sum(abs(gradient), within_a_row, /*keepdims=*/true) != 0;
  const auto average = [&](const char* slot, const Tensor& seen, const char* beta) {
    return u.slot(slot) += where(is_used, (1 - u.setting(beta)) * (seen - u.slot(slot)), 0);
  };
  const Tensor mean = average("exp_avg", gradient, "beta1");
  const Tensor square = average("exp_avg_sq", squared_parts(gradient), "beta2");
  count_step(u);
  const Tensor rate =
      real(u.learning_rate()) * sqrt(start_up_bias(u, "beta2")) / start_up_bias(u, "beta1");
  const Tensor change = by_parts(mean, square, [&](const Tensor& m, const Tensor& v) {
    return rate * m / (sqrt(v) + real(u.setting("epsilon")));
  });
  u.weight -= where(is_used, change, 0);
}

}  // namespace

Rule LazyAdamOptions::rule() const {
  return {.name = "LazyAdam",
          .settings = {{"learning_rate", learning_rate},
                       {"beta1", beta1, Setting::kFraction},
                       {"beta2", beta2, Setting::kFraction},
                       {"epsilon", epsilon}},
          .slots = {{"exp_avg"}, {"exp_avg_sq"}, Slot::counter("step")},
          .update = lazy_adam_update,
          .skips_zero_rows = true};
}

}  // namespace reel::optim
