#include "reel/training/tables/running_statistics.h"

#include <algorithm>
#include <cmath>

namespace reel::internal {
namespace {

// Rounding spreads one number over no more than so many neighbours.
constexpr std::size_t kMostRoundings = 8;
constexpr double kLargestResidue = 1e-12;

bool is_whole(double x) { return x == std::trunc(x); }

// What is left when equal sums are subtracted, such as 2^-54: tiny, and with only a few bits.
bool is_residue(double x) {
  int exponent = 0;
  const double bits = 1024 * std::frexp(x, &exponent);
  return std::abs(x) < kLargestResidue && std::abs(bits - std::round(bits)) < 1e-9;
}

}  // namespace

void RunningStatistics::add(double x) {
  const double step = x - mean_;
  mean_ += step / ++count_;
  squares_ += step * (x - mean_);
  if (first_values_.size() <= kMostRoundings && std::ranges::count(first_values_, x) == 0)
    first_values_.push_back(x);
}

bool RunningStatistics::is_constant() const {
  if (!(squares_ > 0)) return true;
  const double deviation = std::sqrt(squares_ / count_);
  if (deviation < kLargestResidue && std::ranges::all_of(first_values_, is_residue)) return true;
  if (std::ranges::all_of(first_values_, is_whole)) return false;
  // A few values may have been rounded to f32. Many can only be the work of f64.
  const auto [least, most] = std::ranges::minmax(first_values_);
  return first_values_.size() <= kMostRoundings ? most - least <= 0x1p-21 * std::abs(mean_)
                                                : deviation <= 0x1p-44 * std::abs(mean_);
}

data::Scaling RunningStatistics::scaling() const {
  return {mean_, is_constant() ? 1 : std::sqrt(squares_ / count_)};
}

}  // namespace reel::internal
