#include "reel/core/ops/nn/convolution.h"

#include <algorithm>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/nn/windows.h"

namespace reel {
namespace internal {
namespace {

// `x` with `axis` split into groups, and the channels of each.
Tensor in_groups(const Tensor& x, std::int64_t axis, std::int64_t groups) {
  Shape shape = with_extent(x.shape(), axis, x.size(axis) / groups);
  shape.insert(shape.begin() + axis, groups);
  return reshape(x, shape);
}

// From `[group, channel, batch, ...]` to `[batch, channels, ...]`.
Tensor out_of_groups(const Tensor& x) { return swapaxes(flatten(x, 0, 1), 0, 1); }

// The formulas take `[batch, channels, height, width]` and PyTorch's weights, and make one product
// for each group. This gives `[batch, group, channel]` and then the axes of `counts` windows.
Tensor windows_of(const Tensor& x, std::int64_t groups, const Windows& windows,
                  const Shape& counts) {
  Shape needed = windows.extents(counts);
  for (const std::int64_t i : {0, 1}) needed[i] = std::max(needed[i], x.size(2 + i));
  Tensor all = windows.of(in_groups(resized(x, needed), 1, groups), 0);
  for (const std::int64_t i : {0, 1}) all = slice(all, 4 + 2 * i, 0, counts[i]);
  return all;
}

Tensor correlate(const Tensor& x, const Tensor& weight, std::int64_t groups, const Windows& windows,
                 const Shape& size) {
  return out_of_groups(contract(in_groups(weight, 0, groups),
                                {.shared = {0}, .free = {1}, .summed = {2, 3, 4}},
                                windows_of(x, groups, windows, size),
                                {.shared = {1}, .free = {0, 4, 6}, .summed = {2, 3, 5}}));
}

Tensor spread(const Tensor& y, const Tensor& weight, std::int64_t groups, const Windows& windows,
              const Shape& size) {
  // [group, channel, kernel..., batch, position...]
  const Tensor products =
      contract(in_groups(weight, 0, groups), {.shared = {0}, .free = {2, 3, 4}, .summed = {1}},
               in_groups(y, 1, groups), {.shared = {1}, .free = {0, 3, 4}, .summed = {2}});
  return out_of_groups(windows.summed(transpose(products, {0, 1, 4, 2, 5, 3, 6}), size));
}

Tensor weight_for_formulas(const Tensor& weight) { return transpose(weight, {3, 2, 0, 1}); }
Tensor weight_for_primitives(const Tensor& weight) { return transpose(weight, {2, 3, 1, 0}); }

// A primitive's windows, over the kernel of its weight.
Windows windows_for(const Op& op, const Attributes& attributes, const Shape& weight) {
  return {op, attributes, sub_shape(weight, 0, 2)};
}

// The kernels keep tables of these lengths, which a graph from a stranger must not inflate.
constexpr std::int64_t kMostTaps = 1 << 18;
constexpr std::int64_t kLongestPatch = 1 << 26;

// Of a call of any of the three primitives.
struct Shapes {
  explicit Shapes(const Call& call) {
    check_four_axes(call);
    const Shape size = per_axis(call.op.name, "size", call.attributes.integers(0), 2,
                                &call.op == &kConvolutionTranspose ? 0 : 1);
    const Shape& a = call.shape(0);
    const Shape& b = call.shape(1);
    const std::int64_t groups =
        per_axis(call.op.name, "number of groups", call.attributes.integer(4), 1, 1)[0];
    const auto image = [&](std::int64_t channels) { return joined({{a[0]}, size, {channels}}); };
    x = &call.op == &kConvolutionTranspose ? image(element_count({b[2], groups})) : a;
    weight = &call.op == &kConvolutionWeight ? joined({size, {a[3] / groups, b[3]}}) : b;
    y = &call.op == &kConvolution ? image(b[3]) : (&call.op == &kConvolutionWeight ? b : a);
    if (x[0] != y[0] || x[3] != element_count({weight[2], groups}) || y[3] != weight[3] ||
        y[3] % groups != 0) {
      call.fail(ErrorKind::kShape, "the batches or the channels of ", a, " and ", b, " differ, in ",
                groups, " groups");
    }
    windows_for(call.op, call.attributes, weight);
    const std::int64_t taps = weight[0] * weight[1];
    if (taps > kMostTaps || std::max(weight[2], weight[3]) > kLongestPatch / taps) {
      call.fail(ErrorKind::kShape, "a weight ", weight, " is too large: it may have ", kMostTaps,
                " taps, and ", kLongestPatch, " taps times channels");
    }
  }

  Shape x;
  Shape weight;
  Shape y;
};

std::vector<Size> convolution_sizes(const SizedCall& call) {
  return window_counts(call, call.extent(1, 0), call.extent(1, 1));
}

template <Shape Shapes::* kResult>
OpSpec convolution_spec(std::string_view name, decltype(OpSpec::decompose) formula) {
  return {.name = name,
          .arity = 2,
          .attributes = image_attribute_specs({{"groups", AttributeSpec::kInteger}}),
          .domain = Domain::kFloats,
          .linearity = Linearity::kEach,
          .infer = [](const Call& call) -> Types {
            return {{call.common_dtype(), Shapes(call).*kResult}};
          },
          .sizes = kResult == &Shapes::y ? convolution_sizes : nullptr,
          .decompose = formula,
          .terms =
              [](const Call& call) {
                const Shapes shapes(call);
                return static_cast<double>(element_count(shapes.y)) *
                       static_cast<double>(element_count(sub_shape(shapes.weight, 0, 3)));
              }};
}

using Formula = Tensor (*)(const Tensor& x, const Tensor& weight, std::int64_t groups,
                           const Windows& windows, const Shape& size);

// `op` for an image and a weight as the primitives take them, by its formula.
template <const Op& op, Formula formula>
Tensors by_formula(const Attributes& attributes, std::span<const Tensor> in) {
  return {channels_last(formula(channels_first(in[0]), weight_for_formulas(in[1]),
                                attributes.integer(4), windows_for(op, attributes, in[1].shape()),
                                per_axis(op.name, "size", attributes.integers(0), 2, 0)))};
}

Tensors weight_formula(const Attributes& attributes, std::span<const Tensor> in) {
  const Windows windows(kConvolutionWeight, attributes, attributes.integers(0));
  const std::int64_t groups = attributes.integer(4);
  const Tensor patches =
      windows_of(channels_first(in[0]), groups, windows, sub_shape(in[1].shape(), 1, 3));
  if (groups > 1) {
    // These are the matrices of `correlate`, so a plan makes them once.
    const Tensor columns = flatten(flatten(transpose(patches, {1, 2, 3, 5, 0, 4, 6}), 4), 1, 3);
    const Tensor rows = in_groups(transpose(flatten(in[1], 0, 2)), 0, groups);
    const Shape shape = joined({{in[1].size(3), patches.size(2)}, windows.size});
    return {weight_for_primitives(reshape(product(rows, false, columns, true), shape))};
  }
  // [group, kernel..., channel, out]
  const Tensor sums =
      contract(patches, {.shared = {1}, .free = {3, 5, 2}, .summed = {0, 4, 6}},
               in_groups(in[1], 3, groups), {.shared = {3}, .free = {4}, .summed = {0, 1, 2}});
  return {flatten(moveaxis(sums, 0, 3), 3)};
}

// Checks the operands of either kind, and gives its windows. `in_axis` is where the weight has its
// input channels.
template <typename Options>
Windows checked_windows(std::string_view name, std::int64_t rank, const Tensor& x,
                        const Tensor& weight, const Options& options, std::int64_t in_axis) {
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
  return Windows(name, rank, sub_shape(weight.shape(), 2, rank + 2), options.stride,
                 options.padding, options.dilation);
}

// What both kinds share: the batch and the bias. `size` is the result's extents.
Tensor convolve(const Op& op, const Windows& windows, const Shape& size, std::int64_t groups,
                const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const std::string_view name = windows.name;
  const std::int64_t rank = windows.rank();
  Attributes attributes = windows.image_attributes(size);
  attributes.push_back(groups);
  // Halves are rounded once, after any bias.
  const auto operand = [&](const Tensor& t) { return bias.defined() ? widened(t) : t; };
  const Tensor kernels =
      weight_for_primitives(operand(rank == 1 ? expand_dims(weight, 2) : weight));
  Tensor result = on_image(operand(x), rank, [&](const Tensor& image) {
    return apply(op, {image, kernels}, attributes);
  });
  if (bias.defined()) {
    check_same_dtype(name, x.dtype(), bias.dtype());
    if (bias.shape() != Shape{result.size(-rank - 1)}) {
      fail(ErrorKind::kShape, name, ": a bias of shape ", bias.shape(), " does not suit ",
           result.size(-rank - 1), " output channels");
    }
    result += reshape(widened(bias), joined({bias.shape(), repeated(rank, 1)}));
  }
  return narrowed(result, x.dtype());
}

// `x` with whatever padding the primitive cannot add, which is then taken out of `windows`.
Tensor with_own_padding(const Tensor& x, const ConvOptions& options, Windows& windows) {
  std::vector<PadWidth> widths(x.rank() - windows.rank());
  for (std::int64_t i = 0; i < windows.rank(); ++i) {
    const bool is_same = options.padding.is_same();
    if (is_same && windows.stride[i] != 1) {
      fail(ErrorKind::kInvalidArgument, windows.name,
           ": \"same\" padding needs a stride of 1, not ", windows.stride);
    }
    const std::int64_t total = is_same ? windows.span(i) - 1 : 2 * windows.padding[i];
    windows.padding[i] = options.padding_mode ? 0 : total / 2;
    widths.push_back({total / 2 - windows.padding[i], total - total / 2 - windows.padding[i]});
  }
  if (options.padding_mode) return pad(x, widths, *options.padding_mode);
  return options.padding.is_same() ? pad(x, widths) : x;
}

// Each slice of the result is a convolution of images, whose channels are those of all the input
// slices in its window.
Tensor convolve_volumes(const Windows& windows, std::int64_t groups, const Tensor& x,
                        const Tensor& weight, const Tensor& bias) {
  if (x.rank() == 4)
    return squeeze(convolve_volumes(windows, groups, expand_dims(x, 0), weight, bias), 0);
  const Shape size = windows.counts(sub_shape(x.shape(), 2, 5));
  const auto axes = [&](std::int64_t first, std::int64_t end) {
    const auto part = [&](const Shape& all) { return sub_shape(all, first, end); };
    return Windows(windows.name, end - first, part(windows.size), part(windows.stride),
                   part(windows.padding), part(windows.dilation));
  };
  // [batch, slice, height, width, channel, position in the window]
  const Tensor stacks = transpose(axes(0, 1).of(moveaxis(x, 2, -1), 0), {0, 5, 2, 3, 1, 4});
  const Tensor images = channels_last(
      convolve(kConvolution, axes(1, 3), sub_shape(size, 1, 3), groups,
               channels_first(flatten(flatten(stacks, 4), 0, 1)), flatten(weight, 1, 2), bias));
  return moveaxis(reshape(images, joined({{x.size(0)}, size, {weight.size(0)}})), -1, 1);
}

Tensor convolve_forwards(std::string_view name, std::int64_t rank, const Tensor& given,
                         const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  Windows windows = checked_windows(name, rank, given, weight, options, /*in_axis=*/1);
  const Tensor x = with_own_padding(given, options, windows);
  if (rank == 3) return convolve_volumes(windows, options.groups, x, weight, bias);
  const Shape size = windows.counts(sub_shape(x.shape(), x.rank() - rank, x.rank()));
  return convolve(kConvolution, windows, size, options.groups, x, weight, bias);
}

Tensor convolve_transposed(std::string_view name, std::int64_t rank, const Tensor& x,
                           const Tensor& weight, const Tensor& bias,
                           const ConvTransposeOptions& options) {
  const Shape extra = per_axis(name, "output padding", options.output_padding, rank, 0);
  const Windows windows = checked_windows(name, rank, x, weight, options, /*in_axis=*/0);
  const Shape counts = sub_shape(x.shape(), x.rank() - rank, x.rank());
  Shape size = windows.extents(counts);
  for (std::int64_t i = 0; i < rank; ++i) {
    if (counts[i] == 0) fail(ErrorKind::kShape, name, ": ", x.shape(), " is empty");
    if (extra[i] >= std::max(windows.stride[i], windows.dilation[i])) {
      fail(ErrorKind::kInvalidArgument, name, ": the output padding ", extra,
           " must be less than the stride ", windows.stride, " or the dilation");
    }
    if (size[i] += extra[i]; size[i] < 1)
      fail(ErrorKind::kShape, name, ": padding ", windows.padding, " leaves nothing of the result");
  }
  return convolve(kConvolutionTranspose, windows, size, options.groups, x, weight, bias);
}

}  // namespace

REEL_EARLY const Op kConvolution(convolution_spec<&Shapes::y>("convolution",
                                                              by_formula<kConvolution, correlate>));

REEL_EARLY const Op kConvolutionTranspose(convolution_spec<&Shapes::x>(
    "convolution_transpose", by_formula<kConvolutionTranspose, spread>));

REEL_EARLY const Op kConvolutionWeight(convolution_spec<&Shapes::weight>("convolution_weight",
                                                                         weight_formula));

}  // namespace internal

using namespace internal;

bool ConvPadding::names_same(const char* name) {
  const std::string_view given = name;
  if (given != "same" && given != "valid") {
    fail(ErrorKind::kInvalidArgument, "the padding of a convolution is \"", given,
         R"(", expected "same", "valid" or numbers)");
  }
  return given == "same";
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve_forwards("conv1d", 1, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve_forwards("conv2d", 2, x, weight, bias, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve_forwards("conv3d", 3, x, weight, bias, options);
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
