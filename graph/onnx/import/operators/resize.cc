// Resize, one axis at a time, as weighted picks.

#include <algorithm>
#include <cmath>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// The positions are worked out as the model loads, and stored.
constexpr std::int64_t kLongestAxis = 1 << 14;
constexpr std::int64_t kMostTaps = 4;

// One axis. `length` is the result's extent before it is rounded down.
struct Stretch {
  std::int64_t from;
  std::int64_t to;
  double length;
};

class Resizer {
 public:
  explicit Resizer(NodeCall& call)
      : mode_(call.choice("mode", {"nearest", "linear", "cubic"})),
        mapping_(call.choice("coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                              "align_corners", "asymmetric", "tf_half_pixel_for_nn"})),
        rounding_(call.choice("nearest_mode",
                              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        sharpness_(call.real_or("cubic_coeff_a", -0.75F)),
        excludes_outside_(call.flag("exclude_outside")) {
    if (call.flag("antialias")) refuse("its attribute \"antialias\" is supported only as 0");
    call.choice("keep_aspect_ratio_policy", {"stretch"});
    // These bear only on "tf_crop_and_resize", which is refused.
    call.optional(1);
    call.real_or("extrapolation_value", 0);
  }

  Tensor along(const Tensor& x, std::int64_t axis, const Stretch& stretch) const {
    if (mapping_ == "align_corners" &&
        static_cast<float>(stretch.length) != static_cast<float>(stretch.to)) {
      refuse("with \"align_corners\", ONNX and PyTorch differ on a scale that gives ",
             stretch.length, " positions; export it with sizes");
    }
    const std::int64_t taps = mode_ == "nearest" ? 1 : (mode_ == "linear" ? 2 : 4);
    std::vector<std::int32_t> positions;
    std::vector<double> weights;
    for (std::int64_t i = 0; i < stretch.to; ++i) {
      // In f32, as other runtimes have it, which decides the ties.
      const double source = static_cast<float>(source_of(static_cast<double>(i), stretch));
      const double first = taps == 1 ? nearest(source) : std::floor(source) - (taps == 4 ? 1 : 0);
      for (int tap = 0; tap < taps; ++tap) {
        const double inside = std::clamp(first + tap, 0.0, static_cast<double>(stretch.from - 1));
        positions.push_back(static_cast<std::int32_t>(inside));
        weights.push_back(excludes_outside_ && inside != first + tap
                              ? 0
                              : weight_at(std::abs(first + tap - source)));
      }
    }
    if (taps == 1) return take(x, tensor(positions, {stretch.to}, x.device()), axis);
    const Tensor picks = take(x, tensor(positions, {stretch.to, taps}, x.device()), axis);
    const Shape shape = joined({{stretch.to, taps}, repeated(x.rank() - axis - 1, 1)});
    return of_floats("Resize", picks, [&](const Tensor& wide) {
      const Tensor shares =
          wide.is<float>()
              ? tensor(std::vector<float>(weights.begin(), weights.end()), shape, x.device())
              : tensor(weights, shape, x.device());
      return sum(wide * (shares / sum(shares, 1, /*keepdims=*/true)), axis + 1);
    });
  }

 private:
  // Where a position of the result lies in the input.
  double source_of(double position, const Stretch& stretch) const {
    const auto from = static_cast<double>(stretch.from);
    const auto unscaled = [&](double x) { return x * from / stretch.length; };
    if (mapping_ == "asymmetric") return unscaled(position);
    if (mapping_ == "tf_half_pixel_for_nn") return unscaled(position + 0.5);
    if (mapping_ == "align_corners")
      return stretch.to == 1 ? 0 : position * (from - 1) / (stretch.length - 1);
    if (mapping_ == "pytorch_half_pixel" && stretch.to == 1) return 0;
    const double slack =
        mapping_ == "half_pixel_symmetric" ? from - unscaled(static_cast<double>(stretch.to)) : 0;
    return unscaled(position + 0.5) - 0.5 + slack / 2;
  }

  double nearest(double source) const {
    if (rounding_ == "floor") return std::floor(source);
    if (rounding_ == "ceil") return std::ceil(source);
    return rounding_ == "round_prefer_ceil" ? std::floor(source + 0.5) : std::ceil(source - 0.5);
  }

  double weight_at(double distance) const {
    if (mode_ != "cubic") return 1 - distance;
    if (distance <= 1)
      return ((sharpness_ + 2) * distance - (sharpness_ + 3)) * distance * distance + 1;
    return sharpness_ * (((distance - 5) * distance + 8) * distance - 4);
  }

  std::string_view mode_;
  std::string_view mapping_;
  std::string_view rounding_;
  double sharpness_;
  bool excludes_outside_;
};

Tensor resize(NodeCall& call) {
  const Resizer resizer(call);
  Tensor x = call[0];
  const Shape axes = call.integers_or("axes", all_axes(x.rank()));
  resolve_axes(call.type(), axes, x.rank());
  const std::vector<double> scales = call.has(2) ? call.reals(2) : std::vector<double>();
  const Shape sizes = call.has(3) ? call.integers(3) : Shape();
  if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()))
    refuse("it needs either a scale or a size for each of ", axes.size(), " axes");
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const std::int64_t from = x.size(axes[i]);
    if (scales.empty() ? sizes[i] == from : scales[i] == 1) continue;
    const double length =
        scales.empty() ? static_cast<double>(sizes[i]) : scales[i] * static_cast<double>(from);
    if (!(length >= 0.5 && length <= kLongestAxis) || from < 1 || from > kLongestAxis)
      refuse("cannot resize an axis from ", from, " to ", length, ": each must be from 1 to ",
             kLongestAxis);
    const auto to = static_cast<std::int64_t>(static_cast<float>(length));
    call.spend(kMostTaps * to);
    x = resizer.along(x, resolve_axis(call.type(), axes[i], x.rank()), {from, to, length});
  }
  return x;
}

}  // namespace

Operators resize_operators() { return {{"Resize", 11, resize}}; }

}  // namespace reel::internal::onnx
