#include "reel/core/ops/nn/resampling.h"

#include <cmath>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"

// Both ops work with the channels last, where a pixel is one run of memory and where convolutions
// leave their results.
namespace reel {
namespace {

using namespace internal;

// A whole position along an axis, still as a float, and how much its value counts. The nearest
// position alone has no weight.
struct Tap {
  Tensor position;
  Tensor weight;
};

bool is_nearest(Interpolation mode) { return mode < Interpolation::kLinear; }

// The taps of linear or cubic interpolation. The cubic is Keys's, with PyTorch's constant.
std::vector<Tap> taps_around(const Tensor& point, Interpolation mode) {
  const Tensor below = stop_gradient(floor(point));
  const Tensor t = point - below;
  if (mode == Interpolation::kLinear) return {{below, 1 - t}, {below + 1, t}};
  constexpr double kA = -0.75;
  const auto inner = [](const Tensor& d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
  const auto outer = [](const Tensor& d) { return ((kA * d - 5 * kA) * d + 8 * kA) * d - 4 * kA; };
  return {{below - 1, outer(t + 1)},
          {below, inner(t)},
          {below + 1, inner(1 - t)},
          {below + 2, outer(2 - t)}};
}

Tensor index_within(const Tensor& position, std::int64_t extent) {
  return clip(cast(position, DType::kI32), 0, extent - 1);
}

void add_weighted(Tensor& total, const Tensor& values, const Tensor& weight) {
  const Tensor term = weight.defined() ? values * weight : values;
  total = total.defined() ? total + term : term;
}

// `step` is the distance in the input between two neighbours of the result.
Tensor resized_along(const Tensor& x, std::int64_t axis, std::int64_t size, double step,
                     const InterpolateOptions& options) {
  const std::int64_t extent = x.size(axis);
  // PyTorch picks the nearest position in f32, whatever the dtype.
  const Tensor i = arange(size, is_nearest(options.mode) ? DType::kF32 : x.dtype(), x.device());
  if (is_nearest(options.mode)) {
    const Tensor point = (options.mode == Interpolation::kNearest ? i : i + 0.5) * step;
    return take(x, index_within(point, extent), axis);
  }
  const double corner_step = static_cast<double>(extent - 1) / std::max<double>(size - 1, 1);
  Tensor point = options.align_corners ? i * corner_step : (i + 0.5) * step - 0.5;
  if (options.mode == Interpolation::kLinear) point = maximum(point, 0);
  Tensor total;
  for (const auto& [position, weight] : taps_around(point, options.mode)) {
    add_weighted(total, take(x, index_within(position, extent), axis),
                 reshape(weight, with_extent(repeated(x.rank() - axis, 1), 0, size)));
  }
  return total;
}

Shape size_by_factors(const Shape& extents, const std::vector<double>& factors) {
  Shape size;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const double extent = static_cast<double>(extents[i]) * factors[i % factors.size()];
    if (!(extent >= 1 && extent < 0x1p31) ||
        (factors.size() != 1 && factors.size() != extents.size())) {
      fail(ErrorKind::kInvalidArgument, "interpolate: the scale factors must be 1 or ",
           extents.size(), " numbers that leave each of ", extents, " with 1 to 2^31 positions");
    }
    size.push_back(static_cast<std::int64_t>(extent));
  }
  return size;
}

// One coordinate of the points of `grid_sample`.
class GridAxis {
 public:
  GridAxis(std::int64_t extent, const GridSampleOptions& options)
      : last_(static_cast<double>(extent - 1)),
        margin_(options.align_corners ? 0 : 0.5),
        options_(options) {}

  std::vector<Tap> taps(const Tensor& coordinate) const {
    const Tensor point = (coordinate + 1) * (span() / 2) - margin_;
    if (is_nearest(options_.mode)) return {{round(brought_inside(point))}};
    if (options_.mode == Interpolation::kLinear)
      return taps_around(brought_inside(point), options_.mode);
    std::vector<Tap> all = taps_around(point, options_.mode);
    for (Tap& tap : all) tap.position = round(brought_inside(tap.position));
    return all;
  }

 private:
  double span() const { return last_ + 2 * margin_; }

  Tensor brought_inside(Tensor point) const {
    if (options_.padding_mode == GridPadding::kZeros) return point;
    if (options_.padding_mode == GridPadding::kReflection && span() > 0)
      point = span() - abs((point + margin_) % (2 * span()) - span()) - margin_;
    return where(point <= 0, 0, where(point >= last_, last_, point));
  }

  double last_;
  double margin_;  // From the centre of a corner pixel to where the coordinate is -1 or 1.
  const GridSampleOptions& options_;
};

// One tap of each axis so far: the pixel's number, its weight, and whether it is in the image.
struct Corner {
  Tensor pixel;
  Tensor weight;
  Tensor is_inside;
};

std::vector<Corner> with_axis(const std::vector<Corner>& corners, const std::vector<Tap>& taps,
                              std::int64_t extent) {
  std::vector<Corner> more;
  for (const auto& [position, weight] : taps) {
    const Tensor index = index_within(position, extent);
    const Tensor is_inside = (position >= 0) & (position < extent);
    if (corners.empty()) more.push_back({index, weight, is_inside});
    for (const Corner& corner : corners) {
      more.push_back({corner.pixel * extent + index,
                      weight.defined() ? corner.weight * weight : weight,
                      corner.is_inside & is_inside});
    }
  }
  return more;
}

void check_has_pixels(std::string_view name, const Tensor& x) {
  if (x.rank() < 3 || element_count(sub_shape(x.shape(), 2, x.rank())) == 0) {
    fail(ErrorKind::kShape, name, ": the input has shape ", x.shape(),
         ", expected [batch,channels,...] with at least one pixel");
  }
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  check_has_pixels("interpolate", x);
  const std::vector<double>& factors = options.scale_factor.values;
  if (factors.empty() == (options.size.size() == 0))
    fail(ErrorKind::kInvalidArgument, "interpolate: give either a size or a scale_factor");
  if (options.align_corners && is_nearest(options.mode))
    fail(ErrorKind::kInvalidArgument, "interpolate: align_corners is for kLinear and kCubic");
  const Shape extents = sub_shape(x.shape(), 2, x.rank());
  const Shape size = factors.empty()
                         ? per_axis("interpolate", "size", options.size, extents.size(), 1)
                         : size_by_factors(extents, factors);
  return of_floats("interpolate", x, [&](const Tensor& t) {
    Tensor image = moveaxis(t, 1, -1);
    for (std::int64_t i = std::ssize(size); i-- > 0;) {
      const double step = factors.empty()
                              ? static_cast<double>(extents[i]) / static_cast<double>(size[i])
                              : 1 / factors[i % factors.size()];
      if (step != 1) image = resized_along(image, 1 + i, size[i], step, options);
    }
    return moveaxis(image, -1, 1);
  });
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  check_has_pixels("grid_sample", x);
  check_same_dtype("grid_sample", x.dtype(), grid.dtype());
  const std::int64_t rank = x.rank() - 2;
  if (grid.rank() != x.rank() || grid.size(0) != x.size(0) || grid.size(-1) != rank) {
    fail(ErrorKind::kShape, "grid_sample: the grid has shape ", grid.shape(), ", expected [",
         x.size(0), ",...,", rank, "] with ", x.rank(), " axes for an input ", x.shape());
  }
  return of_floats("grid_sample", x, [&](const Tensor& t) {
    const Tensor points = flatten(widened(grid), 1, rank);
    std::vector<Corner> corners;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const std::int64_t extent = t.size(2 + axis);
      const Tensor coordinate = slice(points, 2, rank - 1 - axis, rank - axis);
      corners = with_axis(corners, GridAxis(extent, options).taps(coordinate), extent);
    }
    const Tensor pixels = flatten(moveaxis(t, 1, -1), 1, rank);
    Tensor total;
    for (const auto& [pixel, weight, is_inside] : corners)
      add_weighted(total, where(is_inside, take_along_axis(pixels, pixel, 1), 0), weight);
    return moveaxis(reshape(total, with_extent(grid.shape(), rank + 1, t.size(1))), -1, 1);
  });
}

}  // namespace reel
