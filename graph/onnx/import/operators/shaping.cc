// Operators that rearrange elements.

#include <algorithm>
#include <limits>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// An extent of 0 stands for the input's, unless "allowzero" is set.
Tensor reshaped(NodeCall& call) {
  const Tensor x = call[0];
  Shape shape = call.integers(1);
  if (call.flag("allowzero")) return reshape(x, shape);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.size(axis);
  }
  return reshape(x, shape);
}

Tensor flattened(NodeCall& call) {
  const Tensor x = call[0];
  const std::int64_t axis = call.integer_or("axis", 1) == x.rank() ? x.rank() : call.axis(1);
  return reshape(x, {element_count(sub_shape(x.shape(), 0, axis)),
                     element_count(sub_shape(x.shape(), axis, x.rank()))});
}

Tensor squeezed(NodeCall& call) {
  const Shape axes = call.moved_list("axes", 1, 13).value_or(Shape());
  if (!axes.empty()) return squeeze(call[0], axes);
  const Tensor x = call[0];
  for (const std::int64_t extent : x.shape()) {
    call.assume([&] {
      const Tensor is_one = constant(call.type(), extent, DType::kF32, Device::cpu()) == 1;
      return extent == 1 ? is_one : !is_one;
    });
  }
  return squeeze(x);
}

Tensor unsqueezed(NodeCall& call) {
  const Shape axes = call.required_list("axes", 1, 13);
  Shape shape = call[0].shape();
  for (const std::int64_t axis : resolve_axes(call.type(), axes, shape.size() + axes.size()))
    shape.insert(shape.begin() + axis, 1);
  return reshape(call[0], shape);
}

Tensor tiled(NodeCall& call) {
  const Shape counts = call.integers(1);
  if (std::ssize(counts) != call[0].rank())
    refuse(counts.size(), " repeats are given for shape ", call[0].shape());
  return tile(call[0], counts);
}

Shape split_sizes(NodeCall& call, std::int64_t extent) {
  if (const std::optional<Shape> given = call.moved_list("split", 1, 13)) return *given;
  const std::int64_t count = call.output_count();
  if (call.integer_or("num_outputs", count) != count)
    refuse("\"num_outputs\" is not its number of outputs");
  Shape sizes = repeated(count, divide_up(extent, count));
  // From opset 18 on, the last part may be short.
  if (call.opset() >= 18) sizes.back() = extent - sizes[0] * (count - 1);
  return sizes;
}

Outputs parts(NodeCall& call) {
  const Tensor x = call[0];
  const std::int64_t axis = call.axis(0);
  const Shape sizes = split_sizes(call, x.size(axis));
  Outputs outputs;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.size(axis) - start) break;
    outputs.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  if (start != x.size(axis) || outputs.size() != sizes.size() ||
      std::ssize(sizes) != call.output_count())
    refuse("axis ", axis, " of ", x.shape(), " does not split into ", call.output_count(),
           " parts of ", sizes);
  return outputs;
}

// Going backwards, ONNX takes a start before the axis for its first position, and Python for none.
Tensor slice_along(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t end,
                   std::int64_t step) {
  return slice(x, axis, step < 0 && start < -x.size(axis) ? 0 : start, end, step);
}

Tensor sliced(NodeCall& call) {
  const Shape starts = call.required_list("starts", 1, 10);
  const Shape ends = call.required_list("ends", 2, 10);
  const Shape axes = call.moved_list("axes", 3, 10).value_or(all_axes(starts.size()));
  const Shape steps =
      call.opset() >= 10 && call.has(4) ? call.integers(4) : repeated(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    refuse("its starts, ends, axes and steps differ in length");
  Tensor x = call[0];
  resolve_axes(call.type(), axes, x.rank());
  for (std::int64_t i = 0; i < std::ssize(axes); ++i)
    x = slice_along(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

// A negative width crops.
Tensor with_pads(NodeCall& call) {
  Tensor x = call[0];
  const Shape axes = call.opset() >= 18 && call.has(3) ? call.integers(3) : all_axes(x.rank());
  resolve_axes(call.type(), axes, x.rank());
  const Shape pads = call.required_list("pads", 1, 11);
  if (pads.size() != 2 * axes.size())
    refuse(pads.size(), " pads are given for ", axes.size(), " axes");
  per_axis(call.type(), "list of pads", pads, pads.size(),
           -std::numeric_limits<std::int32_t>::max());
  std::vector<PadWidth> widths(x.rank());
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const std::int64_t before = pads[i];
    const std::int64_t after = pads[i + std::ssize(axes)];
    if (std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0) < -x.size(axes[i]))
      refuse("the pads ", pads, " crop more than there is of ", call[0].shape());
    if (before < 0) x = slice(x, axes[i], -before);
    if (after < 0) x = slice(x, axes[i], 0, after);
    widths[resolve_axis(call.type(), axes[i], x.rank())] = {std::max<std::int64_t>(before, 0),
                                                            std::max<std::int64_t>(after, 0)};
  }

  Scalar value = call.opset() < 11 ? call.real_or("value", 0) : 0;
  if (call.opset() >= 11 && call.has(2)) value = call.number(2);
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return pad(x, widths, value);
  if (mode == "reflect") return pad(x, widths, PadMode::kReflect);
  return pad(x, widths, mode == "edge" ? PadMode::kEdge : PadMode::kWrap);
}

// An image, and the side of the blocks that move between its channels and its pixels.
struct Blocks {
  explicit Blocks(NodeCall& call)
      : x(call[0]),
        side(per_axis(call.type(), "block size", call.attribute<std::int64_t>("blocksize"), 1,
                      1)[0]) {
    if (x.rank() != 4) refuse("its input has shape ", x.shape(), ", expected four axes");
  }

  Tensor x;
  std::int64_t side;
};

Tensor depth_to_space(NodeCall& call) {
  const auto [x, side] = Blocks(call);
  const std::int64_t channels = x.size(1) / (side * side);
  const auto split_as = [&](const Shape& depth) {
    return reshape(x, joined({{x.size(0)}, depth, {x.size(2), x.size(3)}}));
  };
  const Tensor pixels = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                            ? transpose(split_as({side, side, channels}), {0, 3, 4, 1, 5, 2})
                            : transpose(split_as({channels, side, side}), {0, 1, 4, 2, 5, 3});
  return flatten(flatten(pixels, 4, 5), 2, 3);
}

Tensor space_to_depth(NodeCall& call) {
  const auto [x, side] = Blocks(call);
  const Tensor pixels =
      reshape(x, {x.size(0), x.size(1), x.size(2) / side, side, x.size(3) / side, side});
  return flatten(transpose(pixels, {0, 3, 5, 1, 2, 4}), 1, 3);
}

}  // namespace

Operators shaping_operators() {
  return {
      {"Concat", 4,
       [](NodeCall& call) { return concat(call.inputs(), call.attribute<std::int64_t>("axis")); }},
      {"DepthToSpace", 1, depth_to_space},
      {"Expand", 8,
       [](NodeCall& call) {
         return broadcast_to(call[0], broadcast_shapes(call[0].shape(), call.integers(1)));
       }},
      {"Flatten", 1, flattened},
      {"Pad", 2, with_pads},
      {"Reshape", 5, reshaped},
      {"Slice", 1, sliced},
      {"SpaceToDepth", 1, space_to_depth},
      {"Split", 2, parts},
      {"Squeeze", 1, squeezed},
      {"Tile", 6, tiled},
      {"Transpose", 1,
       [](NodeCall& call) {
         return call.has_attribute("perm") ? transpose(call[0], call.integers_or("perm", {}))
                                           : transpose(call[0]);
       }},
      {"Unsqueeze", 1, unsqueezed},
  };
}

}  // namespace reel::internal::onnx
