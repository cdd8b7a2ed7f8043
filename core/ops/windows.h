#pragma once

#include <cstdint>
#include <string_view>

#include "reel/core/tensor.h"

// Sliding windows over the last axes of a tensor, of which convolution and pooling are made.
namespace reel::internal {

// Each list has an entry for each of those axes.
struct Windows {
  // Takes one number for all the axes, or one for each. Throws in the name of `op`.
  Windows(std::string_view op, std::size_t rank, const Axes& sizes, const Axes& strides,
          const Axes& paddings, const Axes& dilations);

  std::int64_t rank() const { return std::ssize(size); }

  // A view of `x`, padded with `fill`, in which each of those axes becomes two: the position in a
  // window, and then which window.
  Tensor of(const Tensor& x, double fill) const;

  // The reverse, for a tensor with no padding: overlapping positions are summed.
  Tensor summed(Tensor windows) const;

  // Where those two kinds of axes are, if the first of them is `first`.
  Shape axes_within(std::int64_t first) const;
  Shape axes_across(std::int64_t first) const { return axes_within(first + 1); }

  std::string_view name;
  Shape size;
  Shape stride;
  Shape padding;
  Shape dilation;
};

// `values` with an entry for each of `rank` axes, none below `least`.
Shape per_axis(std::string_view op, std::string_view role, const Axes& values, std::size_t rank,
               std::int64_t least);

// Throws unless `x` is `[batch, channels, ...]` or `[channels, ...]`, with `rank` further axes.
void check_image(std::string_view op, const Tensor& x, std::int64_t rank);

}  // namespace reel::internal
