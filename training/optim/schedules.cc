#include "reel/training/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "reel/core/base/fail.h"

namespace reel::optim {
namespace {

void check_at_least(const char* what, double value, int least) {
  if (!(value >= least)) {
    internal::fail(ErrorKind::kInvalidArgument, what, " is ", value, ", expected ", least,
                   " or more");
  }
}

double ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

// Half a cosine wave, from `from` where `progress` is 0 to `to` where it is 1 or more.
double eased(double from, double to, double progress) {
  return std::lerp(to, from, (1 + std::cos(std::numbers::pi * std::min(progress, 1.0))) / 2);
}

}  // namespace

Schedule warmup(std::int64_t steps, Schedule after) {
  check_at_least("warmup: steps", steps, 0);
  return [steps, after = std::move(after)](std::int64_t step) {
    if (step < steps) return ratio(step + 1, steps);
    return after ? after(step - steps) : 1;
  };
}

Schedule cosine_decay(std::int64_t steps, double last) {
  check_at_least("cosine_decay: steps", steps, 1);
  check_at_least("cosine_decay: the last factor", last, 0);
  return [=](std::int64_t step) { return eased(1, last, ratio(step, steps)); };
}

Schedule step_decay(std::int64_t interval, double factor) {
  check_at_least("step_decay: the interval", interval, 1);
  check_at_least("step_decay: the factor", factor, 0);
  return [=](std::int64_t step) {
    const std::int64_t drops = step / interval;
    return std::pow(factor, drops);
  };
}

Schedule one_cycle(std::int64_t steps, const OneCycleOptions& options) {
  check_at_least("one_cycle: steps", steps, 1);
  check_at_least("one_cycle: the first factor", options.first, 0);
  check_at_least("one_cycle: the last factor", options.last, 0);
  if (!(options.rise >= 0 && options.rise < 1)) {
    internal::fail(ErrorKind::kInvalidArgument, "one_cycle: rise is ", options.rise,
                   ", expected 0 or more and less than 1");
  }
  const auto end = static_cast<double>(steps - 1);
  const double peak = options.rise * (end + 1) - 1;
  return [=](std::int64_t step) {
    const auto now = static_cast<double>(step);
    return now < peak ? eased(options.first, 1, now / peak)
                      : eased(1, options.last, (now - peak) / (end - peak));
  };
}

Plateau::Plateau(const PlateauOptions& options) : options_(options) {
  if (!(options.factor > 0 && options.factor < 1)) {
    internal::fail(ErrorKind::kInvalidArgument, "Plateau: the factor is ", options.factor,
                   ", expected more than 0 and less than 1");
  }
  check_at_least("Plateau: patience", options.patience, 0);
  check_at_least("Plateau: the threshold", options.threshold, 0);
  check_at_least("Plateau: cooldown", options.cooldown, 0);
  check_at_least("Plateau: the least factor", options.least, 0);
}

double Plateau::step(double loss) {
  const bool is_better = loss < best_ * (1 - std::copysign(options_.threshold, best_));
  if (is_better) best_ = loss;
  stale_epochs_ = is_better || cooling_epochs_ > 0 ? 0 : stale_epochs_ + 1;
  if (cooling_epochs_ > 0) --cooling_epochs_;
  if (stale_epochs_ > options_.patience) {
    factor_ = std::min(factor_, std::max(factor_ * options_.factor, options_.least));
    cooling_epochs_ = options_.cooldown;
    stale_epochs_ = 0;
  }
  return factor_;
}

}  // namespace reel::optim
