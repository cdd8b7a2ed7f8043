#include "reel/core/ops/nn/windows.h"

#include <algorithm>

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// Keeps every sum and product of the settings far from overflow.
constexpr std::int64_t kLargestSetting = std::numeric_limits<std::int32_t>::max();

bool window_fits(std::int64_t extent, std::int64_t size, std::int64_t dilation) {
  return extent > 0 && size - 1 <= (extent - 1) / dilation;
}

// How many windows of `size` the call's stride and dilation make of `extent`.
std::int64_t window_count(const Call& call, std::int64_t extent, std::int64_t size) {
  const std::int64_t stride = call.attributes.integer(2);
  const std::int64_t dilation = call.attributes.integer(3);
  if (size < 1 || stride < 1 || dilation < 1 || !window_fits(extent, size, dilation)) {
    call.fail(ErrorKind::kShape, "an axis of extent ", extent, " has no windows of size ", size,
              ", stride ", stride, " and dilation ", dilation);
  }
  return (extent - 1 - (size - 1) * dilation) / stride + 1;
}

Size count_of(const Size& extent, const Size& size, std::int64_t stride, std::int64_t dilation) {
  return (extent - (size - 1) * dilation - 1 + stride).over(stride);
}

std::vector<AttributeSpec> window_attributes(std::string_view length) {
  constexpr auto kInteger = AttributeSpec::kInteger;
  return {{"axis", kInteger}, {length, kInteger}, {"stride", kInteger}, {"dilation", kInteger}};
}

}  // namespace

REEL_EARLY const Op kWindows({
    .name = "windows",
    .kind = OpKind::kView,
    .attributes = window_attributes("size"),
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      Shape shape = call.shape(0);
      const std::size_t axis = call.axis(0);
      shape[axis] = window_count(call, shape[axis], call.attributes.integer(1));
      shape.insert(shape.begin() + axis, call.attributes.integer(1));
      return {{call.dtype(0), shape}};
    },
    .view =
        [](const Attributes& a, const Layout& input, const Shape& result) {
          const std::int64_t axis = a.integer(0);
          const auto stride = [&](std::int64_t extent, std::int64_t step) {
            return input.strides[axis] * (extent > 1 ? step : 1);
          };
          Strides strides =
              with_extent(input.strides, axis, stride(result[axis + 1], a.integer(2)));
          strides.insert(strides.begin() + axis, stride(result[axis], a.integer(3)));
          return std::optional(Layout{{input.dtype, result}, strides, input.offset});
        },
    .batch = batch_shifting_axes,
    .sizes =
        [](const SizedCall& call) {
          const Attributes& a = call.attributes();
          return std::vector{
              count_of(call.extent(0, a.integer(0)), call.integer(1), a.integer(2), a.integer(3))};
        },
});

REEL_EARLY const Op kOverlapAdd({
    .name = "overlap_add",
    .attributes = window_attributes("extent"),
    .domain = Domain::kFloats,
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      Shape shape = call.shape(0);
      const std::size_t axis = call.axis(0);
      const std::int64_t extent = call.attributes.integer(1);
      if (axis + 1 == shape.size() || shape[axis + 1] != window_count(call, extent, shape[axis])) {
        call.fail(ErrorKind::kShape, shape, " does not hold the windows of an axis of extent ",
                  extent);
      }
      shape.erase(shape.begin() + axis);
      return {{call.common_dtype(), with_extent(shape, axis, extent)}};
    },
    .batch = batch_shifting_axes,
});

Shape per_axis(std::string_view op, std::string_view role, const Axes& values, std::size_t rank,
               std::int64_t least) {
  const Shape given(values.begin(), values.end());
  const auto is_sound = [&](std::int64_t value) {
    return value >= least && value <= kLargestSetting;
  };
  if ((given.size() != 1 && given.size() != rank) || !std::ranges::all_of(given, is_sound)) {
    fail(ErrorKind::kInvalidArgument, op, ": the ", role, " is ", given, ", expected 1 or ", rank,
         " numbers from ", least, " to ", kLargestSetting);
  }
  return given.size() == rank ? given : repeated(rank, given[0]);
}

void check_image(std::string_view op, const Tensor& x, std::int64_t rank) {
  if (x.rank() != rank + 1 && x.rank() != rank + 2) {
    fail(ErrorKind::kShape, op, ": the input has shape ", x.shape(), ", expected [batch,channels,",
         rank == 1 ? "length" : (rank == 2 ? "height,width" : "depth,height,width"),
         "], with or without the batch");
  }
}

Windows::Windows(std::string_view op, std::size_t rank, const Axes& sizes, const Axes& strides,
                 const Axes& paddings, const Axes& dilations)
    : name(op),
      size(per_axis(op, "kernel size", sizes, rank, 1)),
      stride(per_axis(op, "stride", strides, rank, 1)),
      padding(per_axis(op, "padding", paddings, rank, 0)),
      dilation(per_axis(op, "dilation", dilations, rank, 1)) {}

Windows::Windows(const Op& op, const Attributes& attributes, const Shape& sizes)
    : Windows(op.name, 2, sizes, attributes.integers(1), attributes.integers(2),
              attributes.integers(3)) {}

Shape Windows::counts(const Shape& extents) const {
  Shape all;
  for (std::int64_t i = 0; i < rank(); ++i) {
    const std::int64_t padded = extents[i] + 2 * padding[i];
    if (!window_fits(padded, size[i], dilation[i])) {
      fail(ErrorKind::kShape, name, ": a kernel of size ", size, " and dilation ", dilation,
           " does not fit an input of size ", extents, " with padding ", padding);
    }
    all.push_back((padded - span(i)) / stride[i] + 1);
  }
  return all;
}

Shape Windows::extents(const Shape& counts) const {
  Shape all;
  for (std::int64_t i = 0; i < rank(); ++i)
    all.push_back((counts[i] - 1) * stride[i] + span(i) - 2 * padding[i]);
  return all;
}

Attributes Windows::image_attributes(const Shape& sizes) const {
  const auto pair = [&](const Shape& list, std::int64_t idle) {
    return joined({repeated(2 - rank(), idle), list});
  };
  return {pair(sizes, 1), pair(stride, 1), pair(padding, 0), pair(dilation, 1)};
}

Tensor Windows::of(const Tensor& x, double fill) const {
  const std::int64_t first = x.rank() - rank();
  counts(sub_shape(x.shape(), first, x.rank()));
  std::vector<PadWidth> widths(first);
  for (const std::int64_t margin : padding) widths.push_back({margin, margin});
  Tensor windows = pad(x, widths, fill);
  for (std::int64_t i = rank() - 1; i >= 0; --i)
    windows = apply(kWindows, {windows}, {first + i, size[i], stride[i], dilation[i]});
  return windows;
}

Tensor Windows::summed(Tensor windows, const Shape& extents) const {
  const std::int64_t first = windows.rank() - 2 * rank();
  for (std::int64_t i = 0; i < rank(); ++i) {
    const std::int64_t count = windows.size(first + i + 1);
    const std::int64_t extent = (count - 1) * stride[i] + span(i);
    windows = apply(kOverlapAdd, {windows}, {first + i, extent, stride[i], dilation[i]});
    if (padding[i] > 0) windows = slice(windows, first + i, padding[i]);
  }
  return resized(windows, extents);
}

Tensor resized(Tensor x, const Shape& extents) {
  std::vector<PadWidth> widths(x.rank() - extents.size());
  for (const std::int64_t extent : extents) {
    const std::int64_t axis = std::ssize(widths);
    if (x.size(axis) > extent || context.is_probing) x = slice(x, axis, 0, extent);
    widths.push_back({0, extent - x.size(axis)});
  }
  return pad(x, widths);
}

std::vector<AttributeSpec> image_attribute_specs(std::optional<AttributeSpec> last) {
  constexpr auto kIntegers = AttributeSpec::kIntegers;
  std::vector<AttributeSpec> specs = {
      {"size", kIntegers}, {"stride", kIntegers}, {"padding", kIntegers}, {"dilation", kIntegers}};
  if (last) specs.push_back(*last);
  return specs;
}

std::vector<Size> window_counts(const SizedCall& call, const Size& height, const Size& width) {
  const Windows windows(kMaxPool, call.attributes(), {1, 1});
  const auto along = [&](std::int64_t i, const Size& size) {
    return count_of(call.extent(0, 1 + i) + 2 * windows.padding[i], size, windows.stride[i],
                    windows.dilation[i]);
  };
  return {along(0, height), along(1, width)};
}

void check_four_axes(const Call& call) {
  for (const TensorType* input : call.inputs) {
    if (input->shape.size() != 4)
      call.fail(ErrorKind::kShape, input->shape, " does not have four axes");
  }
}

Tensor channels_last(const Tensor& x) { return transpose(x, {0, 2, 3, 1}); }
Tensor channels_first(const Tensor& x) { return transpose(x, {0, 3, 1, 2}); }

Shape Windows::axes_within(std::int64_t first) const {
  Shape axes;
  for (std::int64_t i = 0; i < rank(); ++i) axes.push_back(first + 2 * i);
  return axes;
}

}  // namespace reel::internal
