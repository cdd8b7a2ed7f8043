#include "reel/graph/onnx/export/translations.h"

#include <algorithm>
#include <numbers>

#include "reel/core/dispatch/transfer.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/nn/windows.h"
#include "reel/graph/onnx/export/emitter.h"

namespace reel::internal::onnx {
namespace {

using std::int64_t;
using std::string;

Translation as(const char* type) {
  return [type](Emitter& out) { return out.add(type, out.inputs()); };
}

string unchanged(Emitter& out) { return out.input(0); }
string as_scalar(Emitter& out, const string& list) { return out.add("Squeeze", {list}); }
string is_negative(Emitter& out, const string& x) {
  return out.add("Less", {x, out.number(0, out.result_type().dtype)});
}

string scalar(Emitter& out) {
  const DType dtype = out.result_type().dtype;
  if (std::holds_alternative<int64_t>(out.attributes()[0]) && !out.attribute_size(0).is_number())
    return out.cast(as_scalar(out, out.integer(out.attribute_size(0))), dtype);
  return out.number(out.attributes().number(0), dtype);
}

string iota(Emitter& out) {
  const Names bounds = {out.number(0, DType::kI64),
                        as_scalar(out, out.integer(out.attribute_size(0))),
                        out.number(1, DType::kI64)};
  return out.cast(out.add("Range", bounds), out.result_type().dtype);
}

// Of floats. ONNX gives it the sign of the dividend, and Reel that of the divisor.
string remainder(Emitter& out) {
  const string rest = out.add("Mod", out.inputs(), {{"fmod", int64_t{1}}});
  const string is_opposed =
      is_negative(out, out.add("Mul", {rest, out.add("Sign", {out.input(1)})}));
  return out.add("Where", {is_opposed, out.add("Add", {rest, out.input(1)}), rest});
}

// Whether it is below zero, or is -0.
string has_minus_sign(Emitter& out, const string& x) {
  return out.add("Or", {is_negative(out, x), is_negative(out, out.add("Reciprocal", {x}))});
}

// The angle from the nearer half of the x axis, mirrored if that is the negative one.
string angle(Emitter& out) {
  const string& y = out.input(0);
  const string width = out.add("Abs", {out.input(1)});
  const auto real = [&](double value) { return out.number(value, out.result_type().dtype); };
  // Two zeros, or two infinities, have no quotient.
  const string slope = out.add("Where", {out.add("Equal", {out.add("Abs", {y}), width}),
                                         out.add("Sign", {y}), out.add("Div", {y, width})});
  const string near = out.add("Atan", {slope});
  const string half_turn =
      out.add("Where", {has_minus_sign(out, y), real(-std::numbers::pi), real(std::numbers::pi)});
  return out.add("Where",
                 {has_minus_sign(out, out.input(1)), out.add("Sub", {half_turn, near}), near});
}

Translation reduction(const char* type) {
  return [type](Emitter& out) {
    const Shape& axes = out.attributes().integers(0);
    if (axes.empty()) return out.input(0);
    return out.add(type, {out.input(0), out.integers(axes)},
                   {{"keepdims", int64_t{out.attributes().flag(1)}}});
  };
}

string slice(Emitter& out) {
  const auto setting = [&](int i) { return out.integer(out.attribute_size(i)); };
  return out.add("Slice", {out.input(0), setting(1), setting(2), setting(0), setting(3)});
}

string top_indices(Emitter& out) {
  const AttributeMap order = {{"largest", int64_t{out.attributes().flag(1)}}};
  return out.cast(out.add_all("TopK", {out.input(0), out.integer(out.attribute_size(0))}, order,
                              /*outputs=*/2)[1],
                  DType::kI32);
}

// A column of indices stands for whole rows.
string indices_like(Emitter& out, const string& shape) {
  return out.add("Expand", {out.cast(out.input(1), DType::kI64), shape});
}

string pick_elements(Emitter& out) {
  return out.add("GatherElements", {out.input(0), indices_like(out, out.result_shape())},
                 {{"axis", int64_t{-2}}});
}

string pick_rows(Emitter& out) {
  if (out.result_type().shape.size() > 2) return pick_elements(out);
  return out.add(
      "Gather",
      {out.input(0), out.add("Squeeze", {out.cast(out.input(1), DType::kI64), out.integers({1})})});
}

Translation placing(const char* reduction) {
  return [reduction](Emitter& out) {
    const string zeros =
        out.add("Expand", {out.number(0, out.result_type().dtype), out.result_shape()});
    return out.add("ScatterElements",
                   {zeros, indices_like(out, out.add("Shape", {out.input(0)})), out.input(0)},
                   {{"axis", int64_t{-2}}, {"reduction", reduction}});
  };
}

string product(Emitter& out) {
  const auto& [dtype, shape] = out.result_type();
  const Attributes& flips = out.attributes();
  if (shape.size() == 2 && is_floating(dtype))
    return out.add("Gemm", out.inputs(),
                   {{"transA", int64_t{flips.flag(0)}}, {"transB", int64_t{flips.flag(1)}}});
  Shape swapped = all_axes(shape.size());
  std::swap(swapped[-1], swapped[-2]);
  const auto factor = [&](std::size_t i) {
    return flips.flag(i) ? out.transpose(out.input(i), swapped) : out.input(i);
  };
  return out.add("MatMul", {factor(0), factor(1)});
}

string image(Emitter& out) { return out.transpose(out.input(0), {0, 3, 1, 2}); }
string kernels(Emitter& out) { return out.transpose(out.input(1), {3, 2, 0, 1}); }

string on_image(Emitter& out, const string& type, const Names& inputs, const Windows& windows,
                const Shape& pads, AttributeMap more = {}) {
  more.insert({{"kernel_shape", windows.size},
               {"strides", windows.stride},
               {"dilations", windows.dilation},
               {"pads", pads}});
  return out.add(type, inputs, std::move(more));
}

string as_channels_last(Emitter& out, const string& y) { return out.transpose(y, {0, 2, 3, 1}); }

// Adds zeros at the ends of the height and the width, or for a negative number crops them.
string padded_by(Emitter& out, const string& x, const Size& height, const Size& width) {
  if (height.text() == "0" && width.text() == "0") return x;
  const Names pads = {out.integers(repeated(6, 0)), out.integer(height), out.integer(width)};
  return out.add("Pad", {x, out.add("Concat", pads, {{"axis", int64_t{0}}})});
}

// The extent that `count` windows cover, without the padding before it.
Size covered(const Windows& windows, int axis, const Size& count) {
  return (count - 1) * windows.stride[axis] + (windows.span(axis) - windows.padding[axis]);
}

// Reel's convolutions are told the size of their result, and ONNX's work it out. In a gradient the
// two may differ, and the image is then padded or cropped to suit.
string convolution(Emitter& out) {
  const Windows windows(kConvolution, out.attributes(), sub_shape(out.input_type(1).shape, 0, 2));
  const AttributeMap groups = {{"group", out.attributes().integer(4)}};
  const auto is_usual = [&](int axis) {
    const Size room = out.input_extent(0, 1 + axis) +
                      (2 * windows.padding[axis] - windows.span(axis) + windows.stride[axis]);
    return room.over(windows.stride[axis]).text() == out.attribute_size(axis).text();
  };
  if (is_usual(0) && is_usual(1))
    return as_channels_last(out, on_image(out, "Conv", {image(out), kernels(out)}, windows,
                                          joined({windows.padding, windows.padding}), groups));
  const auto lacking = [&](int axis) {
    return covered(windows, axis, out.attribute_size(axis)) - out.input_extent(0, 1 + axis);
  };
  const string x = padded_by(out, image(out), lacking(0), lacking(1));
  return as_channels_last(out, on_image(out, "Conv", {x, kernels(out)}, windows,
                                        joined({windows.padding, {0, 0}}), groups));
}

string convolution_transpose(Emitter& out) {
  const Windows windows(kConvolutionTranspose, out.attributes(),
                        sub_shape(out.input_type(1).shape, 0, 2));
  const string y =
      on_image(out, "ConvTranspose", {image(out), kernels(out)}, windows,
               joined({windows.padding, {0, 0}}), {{"group", out.attributes().integer(4)}});
  const auto lacking = [&](int axis) {
    return out.attribute_size(axis) - covered(windows, axis, out.input_extent(0, 1 + axis));
  };
  return as_channels_last(out, padded_by(out, y, lacking(0), lacking(1)));
}

string pool(Emitter& out, const char* type, AttributeMap more) {
  for (int i = 0; i < 2; ++i) {
    if (!out.attribute_size(i).is_number())
      fail(ErrorKind::kInvalidArgument,
           "save_onnx: the window of a pool cannot depend on a dimension; use max() or mean()");
  }
  const Windows windows(kMaxPool, out.attributes(), out.attributes().integers(0));
  return as_channels_last(
      out, on_image(out, type, {image(out)}, windows, joined({windows.padding, windows.padding}),
                    std::move(more)));
}

OpTable<Translation> make_table() {
  const std::pair<const Op&, Translation> rows[] = {
      {kAbs, as("Abs")},
      {kAdd, as("Add")},
      {kAssigned, unchanged},
      {kAtan2, angle},
      {kAvgPool,
       [](Emitter& out) {
         return pool(out, "AveragePool",
                     {{"count_include_pad", int64_t{out.attributes().flag(4)}}});
       }},
      {kBitwiseAnd,
       [](Emitter& out) {
         return out.add(is_integer(out.result_type().dtype) ? "BitwiseAnd" : "And", out.inputs());
       }},
      {kBroadcastTo,
       [](Emitter& out) { return out.add("Expand", {out.input(0), out.result_shape()}); }},
      {kCast, [](Emitter& out) { return out.cast(out.input(0), out.result_type().dtype); }},
      {kConcat,
       [](Emitter& out) {
         return out.add("Concat", out.inputs(), {{"axis", out.attributes().integer(0)}});
       }},
      {kConvolution, convolution},
      {kConvolutionTranspose, convolution_transpose},
      {kCopy, unchanged},
      {kTo, unchanged},
      {kCos, as("Cos")},
      {kCumsum,
       [](Emitter& out) { return out.add("CumSum", {out.input(0), out.number(-1, DType::kI64)}); }},
      {kDet, as("Det")},
      {kDivide, as("Div")},
      {kEqual, as("Equal")},
      {kErf, as("Erf")},
      {kExp, as("Exp")},
      {kFloor, as("Floor")},
      {kGelu, as("Gelu")},
      {kIota, iota},
      {kLess, as("Less")},
      {kLessEqual, as("LessOrEqual")},
      {kLog, as("Log")},
      {kLogSoftmax, as("LogSoftmax")},
      {kMatmul, product},
      {kMax, reduction("ReduceMax")},
      {kMaximum, as("Max")},
      {kMaxPool, [](Emitter& out) { return pool(out, "MaxPool", {}); }},
      {kMin, reduction("ReduceMin")},
      {kMinimum, as("Min")},
      {kMultiply, as("Mul")},
      {kNegative, as("Neg")},
      {kNotEqual, [](Emitter& out) { return out.add("Not", {out.add("Equal", out.inputs())}); }},
      {kPow, as("Pow")},
      {kProd, reduction("ReduceProd")},
      {kRelu, as("Relu")},
      {kRemainder, remainder},
      {kReshape,
       [](Emitter& out) {
         return out.add("Reshape", {out.input(0), out.result_shape()}, {{"allowzero", int64_t{1}}});
       }},
      {kRound, as("Round")},
      {kScalar, scalar},
      {kScatter, placing("none")},
      {kScatterAdd, placing("add")},
      {kSigmoid, as("Sigmoid")},
      {kSign, as("Sign")},
      {kSin, as("Sin")},
      {kSlice, slice},
      {kSoftmax, as("Softmax")},
      {kSqrt, as("Sqrt")},
      {kStopGradient, unchanged},
      {kSubtract, as("Sub")},
      {kSum, reduction("ReduceSum")},
      {kTake, pick_rows},
      {kTakeAlongAxis, pick_elements},
      {kTanh, as("Tanh")},
      {kTopIndices, top_indices},
      {kTranspose,
       [](Emitter& out) { return out.transpose(out.input(0), out.attributes().integers(0)); }},
      {kWhere, as("Where")},
  };
  OpTable<Translation> table;
  for (const auto& [op, translation] : rows) table[op] = translation;
  add_control_translations(table);
  return table;
}

}  // namespace

const Translation* find_translation(const Op& op) {
  static const OpTable<Translation> table = make_table();
  return table.find(op);
}

}  // namespace reel::internal::onnx
