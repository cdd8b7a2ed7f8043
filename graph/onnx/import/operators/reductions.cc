// Operators that work along axes.

#include <numbers>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

using Reduce = Tensor (*)(const Tensor& x, const Axes& axes, Bool keepdims);

// `moved` is the opset at which the axes became an input. Halves are rounded once, at the end, and
// 8-bit integers keep their dtype, which Reel's own sums do not.
auto reduction(Reduce reduce, std::int64_t moved = 18) {
  return [=](NodeCall& call) {
    Shape axes = call.moved_list("axes", 1, moved).value_or(Shape());
    const bool may_be_none = call.opset() >= moved && call.flag("noop_with_empty_axes");
    if (axes.empty() && !may_be_none) axes = all_axes(call[0].rank());
    return cast(reduce(widened(call[0]), axes, call.flag("keepdims", true)), call[0].dtype());
  };
}

// That of integers is truncated. Their sum may not fit even an i64, so each is divided first, and
// the remainders are summed apart.
Tensor average(const Tensor& x, const Axes& axes, Bool keepdims) {
  if (!is_integer(x.dtype())) return mean(x, axes, keepdims);
  const Tensor wide = cast(x, DType::kI64);
  const Tensor count =
      constant("ReduceMean", reduced_count("ReduceMean", x, axes), DType::kI64, x.device());
  const Tensor remainders = sum(wide % count, axes, keepdims);
  const Tensor whole = sum(wide / count, axes, keepdims) + remainders / count;
  const Tensor fraction = sign(remainders % count);
  return where(fraction * sign(whole) < 0, whole + fraction, whole);
}

// A sum may overflow where its logarithm does not.
Tensor log_of_sum(const Tensor& x, const Axes& axes, Bool keepdims) {
  check_domain("ReduceLogSum", Domain::kFloats, x.dtype());
  const Tensor total = sum(x, axes, keepdims);
  return where(isfinite(total), log(total),
               log(sum(x * 0x1p-64, axes, keepdims)) + 64 * std::numbers::ln2);
}

auto position_of(Tensor (*find)(const Tensor& x, std::int64_t axis, Bool keepdims)) {
  return [find](NodeCall& call) {
    const Tensor x = call[0];
    const std::int64_t axis = call.axis(0);
    const auto first_in = [&](const Tensor& t) {
      return cast(find(t, axis, call.flag("keepdims", true)), DType::kI64);
    };
    return call.flag("select_last_index") ? x.size(axis) - first_in(flip(x, axis)) - 1
                                          : first_in(x);
  };
}

Outputs best(NodeCall& call) {
  call.flag("sorted");  // They always are.
  const std::int64_t k = call.opset() < 10 ? call.attribute<std::int64_t>("k") : call.integer(1);
  const auto [values, indices] = topk(call[0], k, call.axis(-1), call.flag("largest", true));
  return {values, cast(indices, DType::kI64)};
}

Tensor running_sum(NodeCall& call) {
  const std::int64_t axis = resolve_axis(call.type(), call.integer(1), call[0].rank());
  const auto in_order = [&](const Tensor& x) { return call.flag("reverse") ? flip(x, axis) : x; };
  Tensor x = in_order(call[0]);
  if (call.flag("exclusive"))
    x = concat({zeros_like(slice(x, axis, 0, 1)), slice(x, axis, 0, -1)}, axis);
  return cast(in_order(cumsum(x, axis)), x.dtype());
}

// Before opset 13, the axes from "axis" on count as one.
auto along_rows(Tensor (*f)(const Tensor& x, std::int64_t axis)) {
  return [f](NodeCall& call) {
    const Tensor x = call[0];
    return call.opset() >= 13 ? f(x, call.axis(-1))
                              : reshape(f(flatten(x, call.axis(1)), -1), x.shape());
  };
}

Tensor hardmax(const Tensor& x, std::int64_t axis) {
  return moveaxis(one_hot(argmax(x, axis), x.size(axis), x.dtype()), -1, axis);
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", 1, position_of(argmax)},
      {"ArgMin", 1, position_of(argmin)},
      {"CumSum", 11, running_sum},
      {"Hardmax", 1, along_rows(hardmax)},
      {"LogSoftmax", 1, along_rows(log_softmax)},
      {"ReduceL1", 1, reduction([](const Tensor& x, const Axes& axes, Bool keep) {
         return sum(abs(x), axes, keep);
       })},
      {"ReduceL2", 1, reduction(norm)},
      {"ReduceLogSum", 1, reduction(log_of_sum)},
      {"ReduceLogSumExp", 1, reduction(logsumexp)},
      {"ReduceMax", 1, reduction(max)},
      {"ReduceMean", 1, reduction(average)},
      {"ReduceMin", 1, reduction(min)},
      {"ReduceProd", 1, reduction(prod)},
      {"ReduceSum", 1, reduction(sum, /*moved=*/13)},
      {"ReduceSumSquare", 1, reduction([](const Tensor& x, const Axes& axes, Bool keep) {
         return sum(square(x), axes, keep);
       })},
      {"Softmax", 1, along_rows(softmax)},
      {"TopK", 1, best},
  };
}

}  // namespace reel::internal::onnx
