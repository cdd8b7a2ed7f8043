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
  return [=](std::int64_t step) {
    return std::lerp(last, 1,
                     (1 + std::cos(std::numbers::pi * std::min(ratio(step, steps), 1.0))) / 2);
  };
}

Schedule step_decay(std::int64_t interval, double factor) {
  check_at_least("step_decay: the interval", interval, 1);
  check_at_least("step_decay: the factor", factor, 0);
  return [=](std::int64_t step) {
    const std::int64_t drops = step / interval;
    return std::pow(factor, drops);
  };
}

}  // namespace reel::optim
