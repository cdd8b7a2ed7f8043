#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "reel/core/tensor/tensor.h"

// PyTorch's ways to read a floating-point `[batch, channels, ...]` between its positions.
namespace reel {

// How a value is made from those around it, along each axis.
enum class Interpolation : std::uint8_t {
  kNearest,
  kNearestExact,  // By the centres of the pixels, where kNearest resizes by their corners.
  kLinear,
  kCubic,
  // PyTorch's names for those over two and three axes.
  kBilinear = kLinear,
  kTrilinear = kLinear,
  kBicubic = kCubic,
};

// One factor for every axis, or a list with one for each.
struct ScaleFactors {
  ScaleFactors(double factor) : values{factor} {}
  ScaleFactors(std::initializer_list<double> factors) : values(factors) {}

  std::vector<double> values;
};

// For `interpolate` and nn::Upsample. Give a size or a scale factor, and not both.
struct InterpolateOptions {
  Axes size = {};
  ScaleFactors scale_factor = {};  // The size is the input's times this, rounded down.
  Interpolation mode = Interpolation::kNearest;
  // Whether the centres of the corner pixels keep their places, and not the image's edges. It is
  // for kLinear and kCubic.
  bool align_corners = false;
};

// Resizes the axes after the channels. It does not smooth an image that it shrinks.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

// What `grid_sample` finds outside the image.
enum class GridPadding : std::uint8_t { kZeros, kBorder, kReflection };

// For `grid_sample`.
struct GridSampleOptions {
  Interpolation mode = Interpolation::kLinear;
  GridPadding padding_mode = GridPadding::kZeros;
  bool align_corners = false;  // Whether -1 and 1 are the centres of the corner pixels.
};

// Reads `[batch, channels, height, width]` at the points of `[batch, rows, columns, 2]`, and gives
// `[batch, channels, rows, columns]`. A point is (x, y), from -1 at the left and the top to 1. A
// volume has one more axis, and points (x, y, z). Gradients reach the points too.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace reel
