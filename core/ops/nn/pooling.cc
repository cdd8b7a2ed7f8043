#include "reel/core/ops/nn/pooling.h"

#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel {
namespace {

using namespace internal;

Windows with_padding_checked(Windows windows) {
  for (std::int64_t i = 0; i < windows.rank(); ++i) {
    if (2 * windows.padding[i] > windows.size[i]) {
      fail(ErrorKind::kInvalidArgument, windows.name, ": the padding ", windows.padding,
           " is more than half the kernel ", windows.size);
    }
  }
  return windows;
}

Windows pool_windows(std::string_view name, std::int64_t rank, const Tensor& x, const Axes& kernel,
                     const Axes& stride, const Axes& padding, const Axes& dilation) {
  check_image(name, x, rank);
  return with_padding_checked(
      Windows(name, rank, kernel, stride.size() > 0 ? stride : kernel, padding, dilation));
}

// What `ceil_mode` adds to the end of each axis of `x`, for one more window where that would start
// before the padding.
std::vector<PadWidth> overhang(const Tensor& x, const Windows& windows) {
  std::vector<PadWidth> widths(x.rank() - windows.rank());
  for (std::int64_t i = 0; i < windows.rank(); ++i) {
    const std::int64_t end = x.size(i - windows.rank()) + windows.padding[i];
    const std::int64_t room = end + windows.padding[i] - windows.span(i);
    const std::int64_t last_start = divide_up(room, windows.stride[i]) * windows.stride[i];
    widths.push_back({0, last_start < end ? last_start - room : 0});
  }
  return widths;
}

Tensor max_pool(std::string_view name, std::int64_t rank, const Tensor& x, const Axes& kernel,
                const MaxPoolOptions& options) {
  const Windows windows =
      pool_windows(name, rank, x, kernel, options.stride, options.padding, options.dilation);
  if (options.ceil_mode) {
    check_domain(name, Domain::kFloats, x.dtype());
    return max_pool(name, rank, pad(x, overhang(x, windows), -kInfinity), kernel,
                    {options.stride, options.padding, options.dilation});
  }
  windows.counts(sub_shape(x.shape(), x.rank() - rank, x.rank()));
  check_domain(name, Domain::kFloats, x.dtype());
  return on_image(x, rank, [&](const Tensor& image) {
    return apply(kMaxPool, {image}, windows.image_attributes(windows.size));
  });
}

// An image's windows as `[batch, channels, height, width, taps]`, and where each has its largest.
struct Winners {
  Winners(const Attributes& attributes, const Tensor& image)
      : windows(kMaxPool, attributes, attributes.integers(0)),
        rows(rows_of(channels_first(image))),
        places(argmax(rows, -1, /*keepdims=*/true)) {
    if (windows.padding == Shape{0, 0}) return;
    // Where an element is -inf too, the padding before it must not win.
    const Tensor plane = filled(windows.name, {1, 1, image.size(1), image.size(2)}, 0, image);
    places = maximum(places, argmax(rows_of(plane), -1, /*keepdims=*/true));
  }

  Tensor rows_of(const Tensor& x) const {
    return flatten(transpose(windows.of(x, -kInfinity), {0, 1, 3, 5, 2, 4}), 4);
  }

  Windows windows;
  Tensor rows;
  Tensor places;
};

TensorType pooled_type(const Call& call) {
  check_four_axes(call);
  const Shape& x = call.shape(0);
  const Windows windows =
      with_padding_checked({call.op, call.attributes, call.attributes.integers(0)});
  return {call.common_dtype(), joined({{x[0]}, windows.counts({x[1], x[2]}), {x[3]}})};
}

Tensor avg_pool(std::string_view name, std::int64_t rank, const Tensor& x, const Axes& kernel,
                const AvgPoolOptions& options) {
  const Windows windows = pool_windows(name, rank, x, kernel, options.stride, options.padding, 1);
  if (options.ceil_mode) {
    // The overhang never counts, so each mean is divided by the share of its window that does.
    return of_floats(name, x, [&](const Tensor& t) {
      const Tensor plane =
          filled(name, joined({{1}, sub_shape(t.shape(), t.rank() - rank, t.rank())}), 1, t);
      std::vector<PadWidth> margins(1);
      for (const std::int64_t margin : windows.padding) margins.push_back({margin, margin});
      const Tensor counted =
          pad(pad(plane, margins, options.count_include_pad ? 1 : 0), overhang(plane, windows));
      return avg_pool(name, rank, pad(t, overhang(t, windows)), kernel,
                      {options.stride, options.padding}) /
             avg_pool(name, rank, counted, kernel, {options.stride});
    });
  }
  windows.counts(sub_shape(x.shape(), x.rank() - rank, x.rank()));
  check_domain(name, Domain::kFloats, x.dtype());
  Attributes attributes = windows.image_attributes(windows.size);
  attributes.push_back(options.count_include_pad);
  return on_image(x, rank,
                  [&](const Tensor& image) { return apply(kAvgPool, {image}, attributes); });
}

// A window's sum is a depthwise convolution with ones.
Tensors avg_pool_formula(const Attributes& attributes, std::span<const Tensor> in) {
  const Windows windows(kAvgPool, attributes, attributes.integers(0));
  const Shape extents = sub_shape(in[0].shape(), 1, 3);
  const auto totals = [&](const Tensor& x) {
    Attributes each = windows.image_attributes(windows.counts(extents));
    each.push_back(std::max<std::int64_t>(x.size(3), 1));
    const Shape taps = joined({windows.size, {std::min<std::int64_t>(x.size(3), 1), x.size(3)}});
    return apply(kConvolution, {x, filled(windows.name, taps, 1, x)}, each);
  };
  if (attributes.flag(4)) return {totals(in[0]) / element_count(windows.size)};
  return {totals(in[0]) / totals(filled(windows.name, joined({{1}, extents, {1}}), 1, in[0]))};
}

std::vector<Size> pooled_sizes(const SizedCall& call) {
  return window_counts(call, call.integer(0, 0), call.integer(0, -1));
}

}  // namespace

REEL_EARLY const Op internal::kMaxPool({
    .name = "max_pool",
    .attributes = image_attribute_specs(),
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types { return {pooled_type(call)}; },
    .sizes = pooled_sizes,
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      const Winners winners(attributes, in[0]);
      return {channels_last(squeeze(take_along_axis(winners.rows, winners.places, -1), -1))};
    },
});

REEL_EARLY const Op internal::kAvgPool({
    .name = "avg_pool",
    .attributes = image_attribute_specs({{"counts_padding", AttributeSpec::kFlag}}),
    .domain = Domain::kFloats,
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types { return {pooled_type(call)}; },
    .sizes = pooled_sizes,
    .decompose = avg_pool_formula,
});

REEL_EARLY const Op internal::kMaxPoolBackward({
    .name = "max_pool_backward",
    .arity = 2,
    .attributes = image_attribute_specs(),
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types {
      call.expect_shape(1, "incoming gradient", pooled_type(call).shape);
      return {call.type(0)};
    },
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      const auto [windows, rows, places] = Winners(attributes, in[0]);
      const Tensor incoming = channels_first(in[1]);
      const Tensor taps = arange(rows.size(-1), DType::kI32, rows.device());
      const Tensor spread = reshape(where(places == taps, expand_dims(incoming, -1), 0),
                                    joined({incoming.shape(), windows.size}));
      return {channels_last(
          windows.summed(transpose(spread, {0, 1, 4, 2, 5, 3}), sub_shape(in[0].shape(), 1, 3)))};
    },
});

Tensor max_pool1d(const Tensor& x, const Axes& kernel, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, x, kernel, options);
}

Tensor max_pool2d(const Tensor& x, const Axes& kernel, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, x, kernel, options);
}

Tensor avg_pool1d(const Tensor& x, const Axes& kernel, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, x, kernel, options);
}

Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, x, kernel, options);
}

}  // namespace reel
