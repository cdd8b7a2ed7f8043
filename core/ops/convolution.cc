#include "reel/core/ops/convolution.h"

#include <algorithm>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/windows.h"

namespace reel {
namespace {

using namespace internal;

// `x` with `axis` split into groups, and the channels of each.
Tensor in_groups(const Tensor& x, std::int64_t axis, std::int64_t groups) {
  Shape shape = with_extent(x.shape(), axis, x.size(axis) / groups);
  shape.insert(shape.begin() + axis, groups);
  return reshape(x, shape);
}

// One product for each group: its weights times the windows of the whole batch. Both take `x` as
// `[batch, group, channel, ...]`, and give `[group, channel, batch, ...]`.
Tensor correlate(const Tensor& x, const Tensor& weight, const Windows& windows) {
  const Shape taps = sub_shape(all_axes(weight.shape().size()), 2, weight.rank());
  return contract(weight, {.shared = {0}, .free = {1}, .summed = taps}, windows.of(x, 0),
                  {.shared = {1},
                   .free = joined({{0}, windows.axes_across(3)}),
                   .summed = joined({{2}, windows.axes_within(3)})});
}

Tensor spread(const Tensor& x, const Tensor& weight, const Windows& windows,
              const Shape& output_padding) {
  const std::int64_t rank = windows.rank();
  const Shape axes = all_axes(x.shape().size());
  // [group, channel, kernel..., batch, position...]
  const Tensor products =
      contract(weight, {.shared = {0}, .free = sub_shape(axes, 2, x.rank()), .summed = {1}}, x,
               {.shared = {1}, .free = joined({{0}, sub_shape(axes, 3, x.rank())}), .summed = {2}});
  Shape order = {0, 1, 2 + rank};
  std::vector<PadWidth> widths(3);
  for (std::int64_t i = 0; i < rank; ++i) {
    order = joined({order, {2 + i, 3 + rank + i}});
    widths.push_back({0, output_padding[i]});
  }
  Tensor result = pad(windows.summed(transpose(products, order)), widths);
  for (std::int64_t i = 0; i < rank; ++i) {
    const std::int64_t margin = windows.padding[i];
    if (result.size(3 + i) <= 2 * margin) {
      fail(ErrorKind::kShape, windows.name, ": padding ", windows.padding,
           " leaves nothing of the result");
    }
    result = slice(result, 3 + i, margin, result.size(3 + i) - margin);
  }
  return result;
}

// What both kinds share: the checks, the groups, the batch and the bias. `in_axis` is where the
// weight has its input channels.
template <typename Options, typename Method>
Tensor convolve(std::string_view name, std::int64_t rank, const Tensor& x, const Tensor& weight,
                const Tensor& bias, const Options& options, std::int64_t in_axis, Method method) {
  check_image(name, x, rank);
  check_domain(name, Domain::kFloats, product_dtype(name, x, weight), /*takes_complex=*/true);
  const std::int64_t groups = options.groups;
  if (groups < 1) fail(ErrorKind::kInvalidArgument, name, ": there are ", groups, " groups");
  const std::int64_t channels = x.size(-rank - 1);
  if (weight.rank() != rank + 2 || weight.size(0) % groups != 0 || channels % groups != 0 ||
      weight.size(in_axis) != (in_axis == 0 ? channels : channels / groups)) {
    fail(ErrorKind::kShape, name, ": an input of shape ", x.shape(), " in ", groups,
         " groups does not suit a weight ", in_axis == 0 ? "[in,out/groups" : "[out,in/groups",
         ",kernel...] of shape ", weight.shape());
  }
  const Windows windows(name, rank, sub_shape(weight.shape(), 2, rank + 2), options.stride,
                        options.padding, options.dilation);

  const bool is_batch = x.rank() == rank + 2;
  const Tensor images = in_groups(widened(is_batch ? x : expand_dims(x, 0)), 1, groups);
  const Tensor grouped = method(images, in_groups(widened(weight), 0, groups), windows);
  Tensor result = swapaxes(flatten(grouped, 0, 1), 0, 1);
  if (bias.defined()) {
    check_same_dtype(name, x.dtype(), bias.dtype());
    if (bias.shape() != Shape{result.size(1)}) {
      fail(ErrorKind::kShape, name, ": a bias of shape ", bias.shape(), " does not suit ",
           result.size(1), " output channels");
    }
    result += reshape(widened(bias), joined({bias.shape(), Shape(rank, 1)}));
  }
  return narrowed(is_batch ? result : squeeze(result, 0), x.dtype());
}

Tensor convolve_transposed(std::string_view name, std::int64_t rank, const Tensor& x,
                           const Tensor& weight, const Tensor& bias,
                           const ConvTransposeOptions& options) {
  const Shape extra = per_axis(name, "output padding", options.output_padding, rank, 0);
  const auto method = [&](const Tensor& images, const Tensor& kernels, const Windows& windows) {
    for (std::int64_t i = 0; i < rank; ++i) {
      if (images.size(3 + i) == 0) fail(ErrorKind::kShape, name, ": ", x.shape(), " is empty");
      if (extra[i] >= std::max(windows.stride[i], windows.dilation[i])) {
        fail(ErrorKind::kInvalidArgument, name, ": the output padding ", extra,
             " must be less than the stride ", windows.stride, " or the dilation");
      }
    }
    return spread(images, kernels, windows, extra);
  };
  return convolve(name, rank, x, weight, bias, options, /*in_axis=*/0, method);
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv1d", 1, x, weight, bias, options, /*in_axis=*/1, correlate);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv2d", 2, x, weight, bias, options, /*in_axis=*/1, correlate);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose1d", 1, x, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose2d", 2, x, weight, bias, options);
}

}  // namespace reel
