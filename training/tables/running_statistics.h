#pragma once

#include <vector>

#include "reel/training/tables/encoding.h"

namespace reel::internal {

// The mean and deviation of a stream of numbers, by Welford's method.
class RunningStatistics {
 public:
  void add(double x);

  // True too if the numbers differ only as the results of rounding do.
  bool is_constant() const;
  data::Scaling scaling() const;

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
  std::vector<double> first_values_;  // The first few that differ.
};

inline float scaled(double x, const data::Scaling& scaling) {
  return static_cast<float>((x - scaling.mean) / scaling.deviation);
}

}  // namespace reel::internal
