#pragma once

#include <cstdint>
#include <functional>

#include "reel/core/tensor/tensor.h"

namespace reel::internal {

// A function at some distance along a line.
struct LinePoint {
  double distance;
  double value;
  double slope;
  Tensor gradient;
};

struct LineSearch {
  std::function<LinePoint(double distance)> probe;
  LinePoint origin;
  std::int64_t retries;  // How many probes may follow the first.
  double resolution;     // Distances closer than this are not told apart.
};

// A point that meets the strong Wolfe conditions, or the lowest that it can find: algorithms 3.5
// and 3.6 of Nocedal and Wright, with PyTorch's constants. A value that is not finite is too far.
LinePoint find_wolfe_point(const LineSearch& search, double first_distance);

}  // namespace reel::internal
