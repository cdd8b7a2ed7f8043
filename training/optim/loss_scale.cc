#include "reel/training/optim/loss_scale.h"

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/optim/parameters.h"

namespace reel::internal {
namespace {

constexpr double kFirstFactor = 0x1p15;
constexpr double kLeastFactor = 0x1p-10;
constexpr double kLargestFactor = 0x1p24;
constexpr int kStepsToADoubling = 2000;

}  // namespace

LossScale::LossScale(const Variable& parameter)
    : factor_(follower_of(parameter, full({}, kFirstFactor, DType::kF32, parameter.device()),
                          "loss_scale")),
      good_steps_(
          follower_of(parameter, zeros({}, DType::kI32, parameter.device()), "loss_scale_steps")) {}

Tensor LossScale::scaled(const Tensor& loss) const {
  const Tensor value = stop_gradient(loss);
  // The factor may be past the range of a half loss.
  const Tensor zero = widened(loss - value);
  const Tensor factor = cast(factor_, zero.dtype()).to(loss.device());
  return where(isfinite(value), value + narrowed(zero * factor, loss.dtype()), value);
}

// The factor is a power of two, so its reciprocal is exact.
Gradients LossScale::unscaled(const Gradients& gradients) const {
  Gradients plain;
  for (const auto& [variable, gradient] : gradients) {
    const Tensor wide = widened(gradient);
    const Tensor inverse = cast(1 / factor_.value(), wide.dtype()).to(wide.device());
    plain.set(variable, narrowed(chain(wide, inverse), gradient.dtype()));
  }
  return plain;
}

void LossScale::follow(const Tensor& had_finite_loss, const Tensor& was_applied) const {
  const Tensor factor = factor_;
  const Tensor steps = good_steps_ + cast(was_applied, DType::kI32);
  const Tensor halves = had_finite_loss & !was_applied;
  const Tensor doubles = steps >= kStepsToADoubling;
  factor_.assign(clip(where(halves, factor / 2, where(doubles, 2 * factor, factor)), kLeastFactor,
                      kLargestFactor));
  good_steps_.assign(where(halves | doubles, 0, steps));
}

std::vector<NamedVariable> LossScale::variables() const {
  return {{"factor", factor_}, {"good_steps", good_steps_}};
}

}  // namespace reel::internal
