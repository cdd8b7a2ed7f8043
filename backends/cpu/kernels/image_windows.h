#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "reel/core/ir/op.h"

namespace reel::internal::cpu {

// Where the windows of a convolution or a pool lie in dense images `[batch, height, width,
// channels]`. Each pair is for the height and the width.
struct ImageWindows {
  using Pair = std::array<std::int64_t, 2>;

  // `pooled` is the shape that has a pixel for each window.
  ImageWindows(const Attributes& attributes, const Shape& image, const Shape& pooled, Pair kernel)
      : batch(image[0]),
        channels(image[3]),
        extents{image[1], image[2]},
        counts{pooled[1], pooled[2]},
        size(kernel),
        stride(pair(attributes.integers(1))),
        padding(pair(attributes.integers(2))),
        dilation(pair(attributes.integers(3))) {}

  static Pair pair(const Shape& values) { return {values[0], values[-1]}; }

  std::int64_t windows_per_image() const { return counts[0] * counts[1]; }
  std::int64_t image_elements() const { return extents[0] * extents[1] * channels; }

  std::int64_t offset_of(std::int64_t row, std::int64_t column) const {
    return (row * extents[1] + column) * channels;
  }

  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  // Along an axis, the windows in which this tap is not in the padding.
  Range reach(int axis, std::int64_t tap) const {
    return inside(axis, tap * dilation[axis], stride[axis], counts[axis]);
  }

  // Along an axis, the taps of this window that are not in the padding.
  Range taps(int axis, std::int64_t window) const {
    return inside(axis, window * stride[axis], dilation[axis], size[axis]);
  }

  // Which of `count` positions on a padded axis, from `start` on in steps, lie in the image.
  Range inside(int axis, std::int64_t start, std::int64_t step, std::int64_t count) const {
    const auto before = [&](std::int64_t bound) {
      return std::min(divide_up(std::max<std::int64_t>(bound - start, 0), step), count);
    };
    return {before(padding[axis]), before(padding[axis] + extents[axis])};
  }

  std::int64_t batch;
  std::int64_t channels;
  Pair extents;
  Pair counts;
  Pair size;
  Pair stride;
  Pair padding;
  Pair dilation;
};

}  // namespace reel::internal::cpu
