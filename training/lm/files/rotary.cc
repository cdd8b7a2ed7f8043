#include "reel/training/lm/files/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reel/core/base/files/file.h"

namespace reel::internal {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

void check_rotary_setting(const char* name, double value) {
  if (!(value >= 1e-6 && value <= 1e12))
    refuse("the rotary ", name, " is ", value, ", expected 1e-6 to 1e12");
}

void check_stretch(const Stretch& stretch) {
  check_rotary_setting("scaling factor", stretch.factor);
  check_rotary_setting("scaling's first context", stretch.first_context);
  check_rotary_setting("scaling's lower bound", stretch.few_turns);
  check_rotary_setting("scaling's upper bound", stretch.many_turns);
}

// How far `x` is on the way from `low` to `high`, from 0 to 1.
double ramp(double x, double low, double high) {
  return std::clamp((x - low) / std::max(high - low, 1e-3), 0.0, 1.0);
}

void blend(lm::Config& config, std::int64_t pair, double factor, double slowed_share) {
  float& frequency = config.rotary_frequencies[pair];
  frequency = static_cast<float>(frequency * (slowed_share / factor + 1 - slowed_share));
}

}  // namespace

void start_rotary(lm::Config& config, double base) {
  if (!(base > 1 && base <= 1e12))
    refuse("the rotary base is ", base, ", expected above 1, up to 1e12");
  const auto depth = static_cast<double>(config.head_depth);
  for (int pair = 0; pair < config.head_depth / 2; ++pair)
    config.rotary_frequencies.push_back(static_cast<float>(std::pow(base, -2 * pair / depth)));
}

void slow_pair(lm::Config& config, std::int64_t pair, double factor) {
  check_rotary_setting("scaling factor", factor);
  blend(config, pair, factor, 1);
}

void scale_linearly(lm::Config& config, double factor) {
  for (int pair = 0; pair < config.head_depth / 2; ++pair) slow_pair(config, pair, factor);
}

void scale_as_llama3(lm::Config& config, const Stretch& stretch) {
  check_stretch(stretch);
  for (int pair = 0; pair < config.head_depth / 2; ++pair) {
    const double turns = stretch.first_context * config.rotary_frequencies[pair] / kFullTurn;
    blend(config, pair, stretch.factor, 1 - ramp(turns, stretch.few_turns, stretch.many_turns));
  }
}

void scale_as_yarn(lm::Config& config, double base, const Stretch& stretch) {
  check_stretch(stretch);
  const auto depth = static_cast<double>(config.head_depth);
  const auto pair_with = [&](double turns) {
    return depth / 2 * std::log(stretch.first_context / (turns * kFullTurn)) / std::log(base);
  };
  const double first = std::max(std::floor(pair_with(stretch.many_turns)), 0.0);
  const double last = std::min(std::ceil(pair_with(stretch.few_turns)), depth - 1);
  for (int pair = 0; pair < config.head_depth / 2; ++pair)
    blend(config, pair, stretch.factor, ramp(pair, first, last));
  config.rotary_magnitude = 1 + 0.1 * std::log(std::max(stretch.factor, 1.0));
}

}  // namespace reel::internal
