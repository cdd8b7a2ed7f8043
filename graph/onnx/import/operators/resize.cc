// Resize, one axis at a time, as weighted picks.

#include <algorithm>
#include <cmath>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// Unless the factor is a whole number, the positions are worked out as the model loads, and stored.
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
  // That of Upsample, and of Resize before opset 11.
  explicit Resizer(std::string_view mode)
      : mode_(mode), mapping_("asymmetric"), rounding_("floor") {}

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

  // `length` is the result's extent before it is rounded down.
  Tensor along(NodeCall& call, const Tensor& x, std::int64_t axis, double length) const {
    const std::int64_t from = x.size(axis);
    const double factor = length / static_cast<double>(from);
    if (factor == std::floor(factor) && factor >= 1 && factor <= kLongestAxis &&
        mapping_ != "align_corners" && !excludes_outside_)
      return by_whole_factor(call, x, axis, static_cast<std::int64_t>(factor));

    if (!(length >= 0.5 && length <= kLongestAxis) || from < 1 || from > kLongestAxis)
      refuse("cannot resize an axis from ", from, " to ", length, ": each must be from 1 to ",
             kLongestAxis);
    const Stretch stretch{from, static_cast<std::int64_t>(static_cast<float>(length)), length};
    if (mapping_ == "align_corners" &&
        static_cast<float>(length) != static_cast<float>(stretch.to)) {
      refuse("with \"align_corners\", ONNX and PyTorch differ on a scale that gives ", length,
             " positions; export it with sizes");
    }
    auto [positions, weights] = taps_of(call, stretch);
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const auto inside = std::clamp(positions[i], 0, static_cast<std::int32_t>(from - 1));
      if (std::exchange(positions[i], inside) != inside && excludes_outside_) weights[i] = 0;
    }
    return blend(x, axis, tensor(positions, {stretch.to, taps()}, x.device()), weights);
  }

 private:
  // For each position of a result, those that it takes from, even outside the input, and their
  // weights.
  struct Taps {
    std::vector<std::int32_t> positions;
    std::vector<double> weights;
  };

  std::int64_t taps() const { return mode_ == "nearest" ? 1 : (mode_ == "linear" ? 2 : 4); }

  Taps taps_of(NodeCall& call, const Stretch& stretch) const {
    call.spend(kMostTaps * stretch.to);
    Taps all;
    for (std::int64_t i = 0; i < stretch.to; ++i) {
      // In f32, as other runtimes have it, which decides the ties.
      const double source = static_cast<float>(source_of(static_cast<double>(i), stretch));
      const double first =
          taps() == 1 ? nearest(source) : std::floor(source) - (taps() == 4 ? 1 : 0);
      for (int tap = 0; tap < taps(); ++tap) {
        all.positions.push_back(static_cast<std::int32_t>(first + tap));
        all.weights.push_back(weight_at(std::abs(first + tap - source)));
      }
    }
    return all;
  }

  // Every position of the input has the same taps around it, so this holds for a named dimension.
  Tensor by_whole_factor(NodeCall& call, const Tensor& x, std::int64_t axis,
                         std::int64_t factor) const {
    const auto [offsets, weights] = taps_of(call, {1, factor, static_cast<double>(factor)});
    if (taps() == 1 && std::ranges::count(offsets, 0) == factor) return repeat(x, factor, axis);
    const std::int64_t from = x.size(axis);
    const Tensor centres = reshape(arange(from, DType::kI32, x.device()), {from, 1, 1});
    const Tensor positions =
        clip(centres + tensor(offsets, {factor, taps()}, x.device()), 0, from - 1);
    return flatten(blend(x, axis, positions, weights), axis, axis + 1);
  }

  // The weighted sum over the last axis of `positions`. The weights are those of its last two axes.
  Tensor blend(const Tensor& x, std::int64_t axis, const Tensor& positions,
               const std::vector<double>& weights) const {
    if (taps() == 1) return take(x, squeeze(positions, -1), axis);
    const Shape shape = joined({{positions.size(-2), taps()}, repeated(x.rank() - axis - 1, 1)});
    return of_floats("Resize", take(x, positions, axis), [&](const Tensor& wide) {
      const Tensor shares =
          wide.is<float>()
              ? tensor(std::vector<float>(weights.begin(), weights.end()), shape, x.device())
              : tensor(weights, shape, x.device());
      return sum(wide * (shares / sum(shares, 1, /*keepdims=*/true)), axis + positions.rank() - 1);
    });
  }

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
  double sharpness_ = 0;
  bool excludes_outside_ = false;
};

Tensor resized_along(NodeCall& call, const Resizer& resizer, const Shape& axes,
                     const std::vector<double>& scales, const Shape& sizes) {
  Tensor x = call[0];
  resolve_axes(call.type(), axes, x.rank());
  if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()))
    refuse("it needs either a scale or a size for each of ", axes.size(), " axes");
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const std::int64_t from = x.size(axes[i]);
    if (scales.empty() ? sizes[i] == from : scales[i] == 1) continue;
    const double length =
        scales.empty() ? static_cast<double>(sizes[i]) : scales[i] * static_cast<double>(from);
    x = resizer.along(call, x, resolve_axis(call.type(), axes[i], x.rank()), length);
  }
  return x;
}

Tensor upsampled(NodeCall& call) {
  const auto listed = [&] {
    const auto& scales = call.attribute<std::vector<float>>("scales");
    return std::vector<double>(scales.begin(), scales.end());
  };
  const std::vector<double> scales = call.opset() < 9 ? listed() : call.reals(1);
  const std::string_view mode = call.choice("mode", {"nearest", "linear"});
  if (mode == "nearest" && std::ranges::any_of(scales, [](double scale) { return scale < 1; }))
    refuse("before opset 11, runtimes differ on the nearest position for a scale under 1");
  return resized_along(call, Resizer(mode), all_axes(call[0].rank()), scales, {});
}

Tensor resize(NodeCall& call) {
  if (call.opset() < 11) return upsampled(call);
  return resized_along(call, Resizer(call), call.integers_or("axes", all_axes(call[0].rank())),
                       call.has(2) ? call.reals(2) : std::vector<double>(),
                       call.has(3) ? call.integers(3) : Shape());
}

}  // namespace

Operators resize_operators() { return {{"Resize", 10, resize}, {"Upsample", 7, upsampled}}; }

}  // namespace reel::internal::onnx
