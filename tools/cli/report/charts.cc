#include "reel/tools/cli/report/charts.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

#include "reel/tools/cli/report/html.h"

namespace reel::cli {
namespace {

using absl::StrFormat;

// The plot, within a picture of 480 by 300.
constexpr double kLeft = 72;
constexpr double kRight = 460;
constexpr double kTop = 28;
constexpr double kBottom = 256;

constexpr std::size_t kMostMarkedEpochs = 30;
constexpr std::size_t kMostPoints = 1000;

// A range that is widened to round numbers, and its place in the picture.
class Axis {
 public:
  Axis(const std::vector<double>& values, double from, double to, double least_step = 0)
      : from_(from), to_(to) {
    const auto [least, most] = std::ranges::minmax(values);
    const double rough =
        std::max({(most - least) / 5, least_step, std::abs(most) * 1e-4, most == least ? 0.01 : 0});
    const double unit = std::pow(10, std::floor(std::log10(rough)));
    for (const double multiple : {10, 5, 2, 1}) {
      if (multiple * unit >= rough) step_ = multiple * unit;
    }
    first_ = std::floor(least / step_);
    steps_ = std::max(static_cast<int>(std::ceil(most / step_) - first_), 1);
  }

  double place(double value) const {
    return from_ + (value / step_ - first_) / steps_ * (to_ - from_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values(steps_ + 1);
    for (int i = 0; i <= steps_; ++i) values[i] = (first_ + i) * step_;
    return values;
  }

 private:
  double from_;
  double to_;
  double step_ = 1;
  double first_;  // In steps.
  int steps_;
};

std::string label(double x, double y, const char* anchor, std::string_view text) {
  return element(StrFormat(R"(text x="%.1f" y="%.1f" text-anchor="%s")", x, y, anchor),
                 escaped(text));
}

std::string rule(double x1, double y1, double x2, double y2) {
  return StrFormat(R"(<line class="rule" x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f"/>)", x1, y1, x2,
                   y2);
}

std::string dot(double x, double y, std::string_view tip) {
  return element(StrFormat(R"(circle cx="%.1f" cy="%.1f" r="3")", x, y),
                 element("title", escaped(tip)));
}

std::string picture(const Axis& x, const Axis& y, std::string_view x_name, std::string_view marks) {
  std::string svg = label((kLeft + kRight) / 2, kBottom + 36, "middle", x_name);
  for (const double tick : x.ticks())
    svg += label(x.place(tick), kBottom + 18, "middle", StrFormat("%g", tick));
  for (const double tick : y.ticks()) {
    svg += rule(kLeft, y.place(tick), kRight, y.place(tick));
    svg += label(kLeft - 8, y.place(tick) + 4, "end", StrFormat("%g", tick));
  }
  return element(R"(svg viewBox="0 0 480 300" role="img")", svg.append(marks));
}

}  // namespace

std::string curve_chart(const std::vector<Curve>& curves, int first_epoch) {
  std::vector<double> all;
  for (const Curve& curve : curves) all.insert(all.end(), curve.values.begin(), curve.values.end());
  const std::size_t epochs = curves[0].values.size();
  const Axis x({1.0 * first_epoch, static_cast<double>(epochs) + first_epoch - 1}, kLeft, kRight,
               /*least_step=*/1);
  const Axis y(all, kBottom, kTop);

  std::string marks;
  for (int number = 0; number < std::ssize(curves); ++number) {
    const auto& [name, values] = curves[number];
    const double key = kLeft + 4 + 90 * number;
    std::string series = dot(key, 10, name) + label(key + 8, 14, "start", name);
    std::string points;
    for (int epoch = first_epoch; epoch < first_epoch + std::ssize(values); ++epoch) {
      const double value = values[epoch - first_epoch];
      points += StrFormat("%.1f,%.1f ", x.place(epoch), y.place(value));
      if (epochs <= kMostMarkedEpochs)
        series += dot(x.place(epoch), y.place(value), StrFormat("epoch %d: %.4g", epoch, value));
    }
    series += StrFormat(R"(<polyline points="%s"/>)", points);
    marks += element(StrFormat(R"(g class="series%d")", number), series);
  }
  return picture(x, y, "epoch", marks);
}

std::string scatter_chart(const std::vector<double>& actual, const std::vector<double>& predicted) {
  std::vector<double> all = actual;
  all.insert(all.end(), predicted.begin(), predicted.end());
  const Axis x(all, kLeft, kRight);
  const Axis y(all, kBottom, kTop);
  std::string dots;
  for (std::size_t i = 0; i < actual.size(); i += (actual.size() - 1) / kMostPoints + 1) {
    dots += dot(x.place(actual[i]), y.place(predicted[i]),
                StrFormat("actual %g, predicted %g", actual[i], predicted[i]));
  }
  return picture(x, y, "actual",
                 label(kLeft - 8, 14, "end", "predicted") + rule(kLeft, kBottom, kRight, kTop) +
                     element(R"(g class="series0" fill-opacity="0.5")", dots));
}

}  // namespace reel::cli
