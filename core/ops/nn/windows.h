#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "reel/core/ir/op.h"
#include "reel/core/ir/sized_call.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/tensor/tensor.h"

// Sliding windows over the last axes of a tensor, of which convolution and pooling are made.
namespace reel::internal {

// Each list has an entry for each of those axes.
struct Windows {
  // Takes one number for all the axes, or one for each. Throws in the name of `op`.
  Windows(std::string_view op, std::size_t rank, const Axes& sizes, const Axes& strides,
          const Axes& paddings, const Axes& dilations);

  // Those of a primitive on images, with the `image_attributes`, for a kernel of `sizes`.
  Windows(const Op& op, const Attributes& attributes, const Shape& sizes);

  std::int64_t rank() const { return std::ssize(size); }

  // How many there are along each axis of `extents`. Throws unless there is one at least.
  Shape counts(const Shape& extents) const;

  // The extents from which that many are made, with the padding taken off.
  Shape extents(const Shape& counts) const;

  // The attributes of a primitive on images, where a single axis is the width.
  Attributes image_attributes(const Shape& sizes) const;

  // A view of `x`, padded with `fill`, in which each of those axes becomes two: the position in a
  // window, and then which window.
  Tensor of(const Tensor& x, double fill) const;

  // The reverse: overlapping positions are summed, and the result has `extents`.
  Tensor summed(Tensor windows, const Shape& extents) const;

  // Where the axes of positions in a window are, if the first of them is `first`.
  Shape axes_within(std::int64_t first) const;

  // From a window's first position along an axis to its last, both included.
  std::int64_t span(std::int64_t axis) const { return (size[axis] - 1) * dilation[axis] + 1; }

  std::string_view name;
  Shape size;
  Shape stride;
  Shape padding;
  Shape dilation;
};

// `values` with an entry for each of `rank` axes, none below `least`.
Shape per_axis(std::string_view op, std::string_view role, const Axes& values, std::size_t rank,
               std::int64_t least);

// `x` with its last axes cut, or padded with zeros at their ends, to `extents`.
Tensor resized(Tensor x, const Shape& extents);

// Of the primitives on images: their attributes, and the check that each input has four axes.
std::vector<AttributeSpec> image_attribute_specs(std::optional<AttributeSpec> last = {});
void check_four_axes(const Call& call);

// The height and the width of the result of such a primitive, whose kernel has these two sizes.
std::vector<Size> window_counts(const SizedCall& call, const Size& height, const Size& width);

// Between `[batch, channels, height, width]` and their `[batch, height, width, channels]`.
Tensor channels_last(const Tensor& x);
Tensor channels_first(const Tensor& x);

// `op` on `x` as such an image, given with `rank` axes after its channels and perhaps no batch.
template <typename Callable>
Tensor on_image(const Tensor& x, std::int64_t rank, Callable op) {
  if (x.rank() == rank + 1) return squeeze(on_image(expand_dims(x, 0), rank, op), 0);
  if (rank == 1) return squeeze(on_image(expand_dims(x, 2), 2, op), 2);
  return channels_first(op(channels_last(x)));
}

// Throws unless `x` is `[batch, channels, ...]` or `[channels, ...]`, with `rank` further axes.
void check_image(std::string_view op, const Tensor& x, std::int64_t rank);

}  // namespace reel::internal
