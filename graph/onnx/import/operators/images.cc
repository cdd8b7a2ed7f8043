// Convolution and pooling, of `[batch, channels, ...]`.

#include "reel/graph/onnx/import/operators/images.h"

#include <algorithm>
#include <cmath>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

Shape extents_of(const Tensor& image) {
  if (image.rank() < 3) refuse(image.shape(), " has no axes after its batch and channels");
  return sub_shape(image.shape(), 2, image.rank());
}

// Some exporters write an empty text for the default.
std::string_view padding_rule(NodeCall& call) {
  if (call.has_attribute("auto_pad") && call.attribute<std::string>("auto_pad").empty())
    return "NOTSET";
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// The attributes that these operators share. Unlike Reel's, their padding may be uneven.
struct Geometry {
  Geometry(NodeCall& call, Tensor input, const Shape& kernel)
      : image(std::move(input)),
        extents(extents_of(image)),
        rank(std::ssize(extents)),
        windows(call.type(), rank, list(call, "kernel_shape", kernel),
                list(call, "strides", repeated(rank, 1)), 0,
                list(call, "dilations", repeated(rank, 1))),
        rule(padding_rule(call)) {
    per_axis(call.type(), "image's size", extents, rank, 0);
    const Shape pads = per_axis(call.type(), "list of pads",
                                list(call, "pads", repeated(2 * rank, 0), 2), 2 * rank, 0);
    if (rule != "NOTSET" && pads != repeated(2 * rank, 0))
      refuse("it has both \"pads\" and \"auto_pad\"");
    before = sub_shape(pads, 0, rank);
    after = sub_shape(pads, rank, 2 * rank);
  }

  Shape list(NodeCall& call, std::string_view name, const Shape& fallback,
             int to_an_axis = 1) const {
    Shape given = call.integers_or(name, fallback);
    if (std::ssize(given) != to_an_axis * rank)
      refuse('"', name, "\" is ", given, ", for an image of size ", extents);
    return given;
  }

  bool is_same() const { return rule.starts_with("SAME"); }

  // The part of an axis's padding that goes before it.
  std::int64_t first_part(std::int64_t total) const {
    return rule == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
  }

  // With "auto_pad", there is a window for each stride. If they are smaller than their stride the
  // padding may be negative, and then crops the image as it does in ONNX Runtime, which first adds
  // `slack` to it: 1 for a convolution, and 0 for a pool.
  Geometry& with_auto_pad(std::int64_t slack) {
    for (std::int64_t i = 0; i < rank && is_same(); ++i) {
      const std::int64_t total =
          (divide_up(extents[i], windows.stride[i]) - 1) * windows.stride[i] + windows.span(i) -
          extents[i];
      if (total >= 0) {
        before[i] = first_part(total);
        after[i] = total - before[i];
      } else if (const std::int64_t cropped = -first_part(total + slack); cropped > 0) {
        image = slice(image, 2 + i, cropped);
        extents[i] = image.size(2 + i);
      }
    }
    return *this;
  }

  Tensor image;
  Shape extents;
  std::int64_t rank;
  Windows windows;
  std::string_view rule;
  Shape before;
  Shape after;
};

Tensor padded(const Tensor& image, const Shape& before, const Shape& after, double fill) {
  std::vector<PadWidth> widths(2);
  for (std::int64_t i = 0; i < std::ssize(before); ++i) widths.push_back({before[i], after[i]});
  return pad(image, widths, fill);
}

Geometry of_convolution(NodeCall& call, const Tensor& x, const Tensor& weight, int most_axes) {
  const Shape kernel = extents_of(weight);
  Geometry geometry(call, x, kernel);
  if (geometry.rank > most_axes)
    refuse("Reel has no such convolution over ", geometry.rank, " axes");
  if (geometry.windows.size != kernel)
    refuse("\"kernel_shape\" is not that of the weight ", weight.shape());
  return geometry;
}

// The whole result is made, and then cut to size.
Tensor convolved_transposed(NodeCall& call) {
  Geometry g = of_convolution(call, call[0], call[1], /*most_axes=*/2);
  const ConvTransposeOptions options{.stride = g.windows.stride,
                                     .dilation = g.windows.dilation,
                                     .groups = call.integer_or("group", 1)};
  Tensor y = g.rank == 1 ? conv_transpose1d(call[0], call[1], options)
                         : conv_transpose2d(call[0], call[1], options);
  const auto sizes_in = [&](std::string_view name) {
    return per_axis(call.type(), name, g.list(call, name, repeated(g.rank, 0)), g.rank, 0);
  };
  const Shape extra = sizes_in("output_padding");
  Shape size = sizes_in("output_shape");
  for (std::int64_t i = 0; i < g.rank; ++i) {
    const std::int64_t whole = y.size(2 + i) + extra[i];
    if (call.has_attribute("output_shape") || g.is_same()) {
      if (!call.has_attribute("output_shape")) size[i] = g.extents[i] * g.windows.stride[i];
      g.before[i] = g.first_part(std::max<std::int64_t>(whole - size[i], 0));
    } else {
      size[i] = whole - g.before[i] - g.after[i];
    }
    if (size[i] < 1) refuse("its padding leaves nothing of the result");
    if (g.before[i] > 0) y = slice(y, 2 + i, g.before[i]);
  }
  y = resized(y, size);
  return call.has(2) ? y + reshape(call[2], joined({{y.size(1)}, repeated(g.rank, 1)})) : y;
}

struct Pooling : Geometry {
  Pooling(NodeCall& call, const Tensor& x) : Geometry(call, x, {}), overhang(repeated(rank, 0)) {
    with_auto_pad(/*slack=*/0);
    if (!call.flag("ceil_mode") || is_same()) return;
    if (rule == "VALID") refuse("ONNX and its runtimes differ on \"ceil_mode\" with \"auto_pad\"");
    for (std::int64_t i = 0; i < rank; ++i) {
      const std::int64_t room = extents[i] + before[i] + after[i] - windows.span(i);
      const std::int64_t last = divide_up(room, windows.stride[i]) * windows.stride[i];
      if (last < extents[i] + before[i]) overhang[i] = std::max<std::int64_t>(last - room, 0);
    }
  }

  // Each axis of the image as two, of which the first runs along a window.
  Tensor windows_of(const Tensor& x, double margin, double beyond) const {
    return windows.of(padded(padded(x, before, after, margin), repeated(rank, 0), overhang, beyond),
                      0);
  }

  // How far "ceil_mode" lets a last window, which starts in the image, reach past the padding.
  Shape overhang;
};

Tensor max_pooled(NodeCall& call) {
  call.flag("storage_order");  // It bears only on the indices, which are refused.
  const Pooling p(call, call[0]);
  const DType dtype = p.image.dtype();
  if (!is_floating(dtype) && item_size(dtype) > 1)
    refuse("its input is ", dtype, ", expected floats or 8-bit integers");
  const Tensor x = is_floating(dtype) ? p.image : cast(p.image, DType::kF32);
  if (p.rank > 2)
    return cast(max(p.windows_of(x, -kInfinity, -kInfinity), p.windows.axes_within(2)), dtype);
  // The kernel pads evenly, by up to half a window.
  Shape even = p.before;
  Shape before = p.before;
  Shape after = p.after;
  for (std::int64_t i = 0; i < p.rank; ++i) {
    even[i] = std::min({before[i], after[i], p.windows.size[i] / 2});
    before[i] -= even[i];
    after[i] += p.overhang[i] - even[i];
  }
  return cast(
      (p.rank == 1 ? max_pool1d : max_pool2d)(padded(x, before, after, -kInfinity), p.windows.size,
                                              {p.windows.stride, even, p.windows.dilation}),
      dtype);
}

auto over_image(Tensor (*reduce)(const Tensor& x, const Axes& axes, Bool keepdims)) {
  return [reduce](NodeCall& call) {
    const std::int64_t rank = 2 + std::ssize(extents_of(call[0]));
    return reduce(call[0], axes_from(2, rank), /*keepdims=*/true);
  };
}

}  // namespace

Tensor convolution_of(NodeCall& call, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Geometry g = of_convolution(call, x, weight, /*most_axes=*/3).with_auto_pad(/*slack=*/1);
  const bool is_even = g.before == g.after;
  const Tensor image = is_even ? g.image : padded(g.image, g.before, g.after, 0);
  const ConvOptions options{g.windows.stride, is_even ? Axes(g.before) : Axes(0),
                            g.windows.dilation, call.integer_or("group", 1)};
  if (g.rank == 1) return conv1d(image, weight, bias, options);
  return g.rank == 2 ? conv2d(image, weight, bias, options) : conv3d(image, weight, bias, options);
}

Tensor average_pool_of(NodeCall& call, const Tensor& image) {
  const Pooling p(call, image);
  // Scaling by a power of two is exact, and keeps a window's sum from overflowing.
  const double unit = std::ldexp(0.5, -std::ilogb(element_count(p.windows.size)));
  const double margin = call.flag("count_include_pad") ? unit : 0;
  // The kernel pads evenly, by up to half a window, and has no dilation.
  bool suits_kernel = p.rank <= 2 && !call.flag("ceil_mode") && !p.is_same() && p.before == p.after;
  for (std::int64_t i = 0; i < p.rank; ++i)
    suits_kernel &= p.windows.dilation[i] == 1 && p.before[i] <= p.windows.size[i] / 2;
  return of_floats(call.type(), p.image, [&](const Tensor& x) {
    if (suits_kernel) {
      const AvgPoolOptions options{p.windows.stride, p.before, /*count_include_pad=*/margin > 0};
      return (p.rank == 1 ? avg_pool1d : avg_pool2d)(x * unit, p.windows.size, options) / unit;
    }
    const Tensor plane = filled(call.type(), joined({{1, 1}, p.extents}), unit, x);
    const Shape within = p.windows.axes_within(2);
    return sum(p.windows_of(x * unit, 0, 0), within) / sum(p.windows_of(plane, margin, 0), within);
  });
}

Operators image_operators() {
  return {
      {"AveragePool", 1, [](NodeCall& call) { return average_pool_of(call, call[0]); }},
      {"Conv", 1,
       [](NodeCall& call) { return convolution_of(call, call[0], call[1], call.optional(2)); }},
      {"ConvTranspose", 1, convolved_transposed},
      {"GlobalAveragePool", 1, over_image(mean)},
      {"GlobalMaxPool", 1, over_image(max)},
      {"MaxPool", 1, max_pooled},
  };
}

}  // namespace reel::internal::onnx
