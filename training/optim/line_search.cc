#include "reel/training/optim/line_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace reel::internal {
namespace {

constexpr double kSufficientDecrease = 1e-4;
constexpr double kCurvature = 0.9;

// Where the cubic through two points is least, held to a range. Failing that, the range's middle.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double least, double most) {
  const auto& [near, far] = std::minmax(
      a, b, [](const LinePoint& p, const LinePoint& q) { return p.distance < q.distance; });
  const double span = far.distance - near.distance;
  const double bend = near.slope + far.slope - 3 * (far.value - near.value) / span;
  const double root = std::sqrt(bend * bend - near.slope * far.slope);
  const double best =
      far.distance - span * (far.slope + root - bend) / (far.slope - near.slope + 2 * root);
  return std::isnan(best) ? std::midpoint(least, most) : std::clamp(best, least, most);
}

class Searcher {
 public:
  explicit Searcher(const LineSearch& search) : search_(search) {}

  // Strides outwards until a point is good, or two of them enclose one that is.
  LinePoint run(double first_distance) {
    LinePoint last = search_.origin;
    LinePoint point = search_.probe(first_distance);
    while (retries_ < search_.retries) {
      if (!is_low(point) || (retries_ > 1 && point.value >= last.value)) return narrow(last, point);
      if (is_flat(point)) return point;
      if (point.slope >= 0) return narrow(last, point);
      const double next = cubic_minimum(last, point, std::lerp(last.distance, point.distance, 1.01),
                                        10 * point.distance);
      last = std::exchange(point, retry(next));
    }
    return narrow(search_.origin, point);
  }

 private:
  bool is_low(const LinePoint& point) const {
    const LinePoint& origin = search_.origin;
    return point.value <= origin.value + kSufficientDecrease * point.distance * origin.slope;
  }
  bool is_flat(const LinePoint& point) const {
    return std::abs(point.slope) <= -kCurvature * search_.origin.slope;
  }
  LinePoint retry(double distance) {
    ++retries_;
    return search_.probe(distance);
  }

  // The next guess between two points. It may lie within a tenth of an end, but not twice running.
  double guess(const LinePoint& a, const LinePoint& b) {
    const auto [least, most] = std::minmax(a.distance, b.distance);
    const double best = cubic_minimum(a, b, least, most);
    const double margin = (most - least) / 10;
    const double inner = std::clamp(best, least + margin, most - margin);
    was_near_end_ = inner != best && !was_near_end_ && best > least && best < most;
    return was_near_end_ ? best : inner;
  }

  LinePoint narrow(LinePoint low, LinePoint high) {
    if (high.value < low.value) std::swap(low, high);
    while (retries_ < search_.retries &&
           std::abs(high.distance - low.distance) >= search_.resolution) {
      LinePoint point = retry(guess(low, high));
      if (!is_low(point) || point.value >= low.value) {
        high = std::move(point);
        if (high.value < low.value) std::swap(low, high);
        continue;
      }
      if (is_flat(point)) return point;
      if (point.slope * (high.distance - low.distance) >= 0) high = low;
      low = std::move(point);
    }
    return low;
  }

  const LineSearch& search_;
  std::int64_t retries_ = 0;
  bool was_near_end_ = false;
};

}  // namespace

LinePoint find_wolfe_point(const LineSearch& search, double first_distance) {
  return Searcher(search).run(first_distance);
}

}  // namespace reel::internal
