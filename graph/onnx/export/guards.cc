#include "reel/graph/onnx/export/guards.h"

#include <algorithm>
#include <limits>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/windows.h"
#include "reel/core/tensor/visit_dtype.h"
#include "reel/graph/onnx/export/replacing.h"

namespace reel::internal::onnx {
namespace {

using In = std::span<const Tensor>;
using Guard = Tensor (*)(const Op& op, const Attributes& a, In in);

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// ONNX's Cast is undefined for a float that the integer cannot hold.
Tensor saturating_cast(const Op& /*op*/, const Attributes& a, In in) {
  const Tensor x = widened(in[0]);
  const auto [lowest, highest] = integer_range(a.dtype(0));
  // Each bound is 0 or a power of two, which a float holds exactly.
  const auto floor = static_cast<double>(lowest);
  const double ceiling = static_cast<double>(highest) + 1;
  const Tensor whole = cast(where((x > floor) & (x < ceiling), x, 0), a.dtype(0));
  return where(x >= ceiling, highest, where(x <= floor, lowest, whole));
}

// Over 0, and for the lowest value over -1, the processor's division kills ONNX Runtime.
Tensor integer_quotient(const Op& /*op*/, const Attributes& /*a*/, In in) {
  const Tensor may_trap = (in[1] == 0) | (in[1] == -1);
  return where(may_trap, in[0] * in[1], in[0] / where(may_trap, 1, in[1]));
}

// ONNX's ReduceMax and ReduceMin may pass over NaN.
Tensor extreme(const Op& op, const Attributes& a, In in) {
  const Tensor has_nan = apply(kMax, {cast(isnan(in[0]), in[0].dtype())}, a) > 0;
  return where(has_nan, kNan, apply(op, {in[0]}, a));
}

// 2 for NaN, and otherwise 1 where `condition` holds and 0 where it does not.
Tensor grades(const Tensor& x, const Tensor& condition) {
  return where(isnan(x), 2, cast(condition, x.dtype()));
}

// MaxPool may pass over NaN, and give the lowest finite number for a window of -inf. The work
// round the pools is in ONNX's layout, so that the transposes cancel.
Tensor pooled(const Op& op, const Attributes& a, In in) {
  const auto pool = [&](const Tensor& image) {
    return channels_first(apply(op, {channels_last(image)}, a));
  };
  const Tensor x = channels_first(in[0]);
  const Tensor grade = pool(grades(x, x > -kInfinity));
  return channels_last(where(grade > 1, kNan, where(grade < 1, -kInfinity, pool(x))));
}

// TopK has no place for NaN, so NaN is sorted as infinity. The places that those two then share
// are sorted again, by grade.
Tensor top_indices_with_nan(const Op& op, const Attributes& a, In in) {
  const Tensor& x = in[0];
  const Tensor grade = grades(x, x == kInfinity);
  const Tensor by_grade = apply(op, {grade}, a);
  return where(take_along_axis(grade, by_grade, -1) > 0, by_grade,
               apply(op, {where(isnan(x), kInfinity, x)}, a));
}

// ONNX's formula multiplies -inf by 0. From -40 down, the result is 0 even in f64.
Tensor bounded_gelu(const Op& /*op*/, const Attributes& /*a*/, In in) {
  return gelu(maximum(in[0], -40));
}

// ONNX Runtime's Erf of NaN is 1.
Tensor keeping_nan(const Op& op, const Attributes& a, In in) {
  return where(isnan(in[0]), kNan, apply(op, {in[0]}, a));
}

// Null if the op needs none on a first input of this dtype.
Guard guard_for(const Op& op, const Attributes& a, DType dtype) {
  if (!is_floating(dtype)) return &op == &kDivide ? integer_quotient : nullptr;
  if (&op == &kCast && is_integer(a.dtype(0))) return saturating_cast;
  if (&op == &kMax || &op == &kMin) return extreme;
  if (&op == &kMaxPool) return pooled;
  if (&op == &kTopIndices) return top_indices_with_nan;
  if (&op == &kErf) return keeping_nan;
  return &op == &kGelu ? bounded_gelu : nullptr;
}

Tensors apply_guarded(const Op& op, In inputs, const Attributes& attributes, Device device) {
  const Guard guard = inputs.empty() ? nullptr : guard_for(op, attributes, inputs[0].dtype());
  if (guard == nullptr) return apply_all(op, inputs, attributes, device);
  return {guard(op, attributes, inputs)};
}

}  // namespace

Function with_guards(const Function& graph) { return with_each_op_replaced(graph, apply_guarded); }

}  // namespace reel::internal::onnx
