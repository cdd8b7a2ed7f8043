#include "reel/training/optim/lazy_adam.h"

#include <limits>

#include "reel/core/ops/composite.h"
#include "reel/training/optim/by_parts.h"

namespace reel::internal {
namespace {

struct LazyAdamParts {
  enum Setting : std::uint8_t { kLearningRate, kBeta1, kBeta2, kEpsilon };
  enum Slot : std::uint8_t { kMean, kSquare, kStep };
};

// Each change is added, and is 0 outside the rows in use, so that a plan computes only those.
Tensor lazy_adam_update(const Update& u) {
  using enum LazyAdamParts::Setting;
  using enum LazyAdamParts::Slot;
  const Tensor& gradient = u.gradient;
  const Shape within_a_row = axes_from(std::min<std::int64_t>(gradient.rank(), 1), gradient.rank());
  const Tensor is_used = (sum(abs(gradient), within_a_row, /*keepdims=*/true) != 0) & u.enabled;
  const auto average = [&](std::size_t slot, const Tensor& seen, const Tensor& beta) {
    const Tensor old = u.slots[slot];
    const Tensor change = (1 - beta) * (seen - old);
    u.slots[slot].assign(old + where(is_used, change, 0));
    return old + change;
  };
  const Tensor mean = average(kMean, gradient, u.settings[kBeta1]);
  const Tensor square = average(kSquare, squared_parts(gradient), u.settings[kBeta2]);

  const Tensor step =
      u.store(kStep, minimum(u.slots[kStep], std::numeric_limits<std::int32_t>::max() - 1) + 1);
  const auto bias = [&](const Tensor& beta) {
    return 1 - pow(real(beta), cast(step, real_dtype(beta.dtype())));
  };
  const Tensor rate =
      real(u.settings[kLearningRate]) * sqrt(bias(u.settings[kBeta2])) / bias(u.settings[kBeta1]);
  const Tensor change = by_parts(mean, square, [&](const Tensor& m, const Tensor& v) {
    return rate * m / (sqrt(v) + real(u.settings[kEpsilon]));
  });
  return u.weight - where(is_used, change, 0);
}

}  // namespace

template <>
UpdateRule OptimizerWith<optim::LazyAdam, optim::LazyAdamOptions>::rule_for(
    const optim::LazyAdamOptions& options) {
  return {.name = "LazyAdam",
          .settings = {{"learning_rate", options.learning_rate},
                       {"beta1", options.beta1, /*is_fraction=*/true},
                       {"beta2", options.beta2, /*is_fraction=*/true},
                       {"epsilon", options.epsilon}},
          .slots = {{"exp_avg"}, {"exp_avg_sq"}, {"step", /*is_count=*/true}},
          .squares_gradient = true,
          .skips_zero_rows = true,
          .update = lazy_adam_update};
}

}  // namespace reel::internal
