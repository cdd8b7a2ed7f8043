#include "reel/core/ops/reduction.h"

#include <algorithm>
#include <limits>

#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/logic.h"
#include "reel/core/ops/math.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/primitives.h"

namespace reel {
namespace internal {
namespace {

Types infer_reduction(const Call& call) {
  const Shape& shape = call.shape(0);
  const Shape& axes = call.attributes.integers(0);
  if (resolve_axes(call.op.name, axes, shape.size()) != axes) {
    call.fail(ErrorKind::kShape, "the axes ", axes, " must ascend from 0");
  }
  for (const std::int64_t axis : axes) {
    if (shape[axis] == 0 && call.op.combine != &kAdd) {
      call.fail(ErrorKind::kShape, "axis ", axis, " of shape ", shape, " is empty");
    }
  }
  return {{call.common_dtype(), reduced_shape(shape, axes, call.attributes.flag(1))}};
}

OpSpec reduction(std::string_view name, const Op& combine, Domain domain) {
  return {.name = name,
          .kind = OpKind::kReduction,
          .attributes = {{"axes", AttributeSpec::kIntegers}, {"keepdims", AttributeSpec::kFlag}},
          .domain = domain,
          .infer = infer_reduction,
          .combine = &combine};
}

Tensor reduce(const Op& op, const Tensor& x, const Axes& axes, bool keepdims) {
  return apply(op, {x}, {resolve_axes(op.name, axes, x.shape().size()), keepdims});
}

Axes every_axis(const Tensor& x) { return all_axes(x.shape().size()); }

// How many elements go into each result of a reduction that needs floating-point numbers.
std::int64_t reduced_count(std::string_view op, const Tensor& x, const Axes& axes) {
  if (!is_floating(x.dtype())) {
    fail(ErrorKind::kDTypeMismatch, op, ": takes floating-point numbers, not ", x.dtype(),
         "; cast it first");
  }
  std::int64_t count = 1;
  for (const std::int64_t axis : resolve_axes(op, axes, x.shape().size())) count *= x.size(axis);
  return count;
}

}  // namespace

REEL_EARLY const Op kSum(reduction("sum", kAdd, Domain::kNumbers));
REEL_EARLY const Op kMax(reduction("max", kMaximum, Domain::kAny));
REEL_EARLY const Op kMin(reduction("min", kMinimum, Domain::kAny));

Shape reduced_shape(const Shape& shape, const Shape& axes, bool keepdims) {
  Shape result;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) {
      result.push_back(shape[axis]);
    } else if (keepdims) {
      result.push_back(1);
    }
  }
  return result;
}

Tensor with_reduced_axes(const Tensor& reduced, const Shape& shape, const Shape& axes) {
  return reshape(reduced, reduced_shape(shape, axes, /*keepdims=*/true));
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::int64_t added = x.rank() - std::ssize(shape);
  Shape axes;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] != x.shape()[axis]) axes.push_back(axis);
  }
  return reshape(sum(x, axes, /*keepdims=*/added == 0), shape);
}

}  // namespace internal

using namespace internal;

Tensor sum(const Tensor& x) { return sum(x, every_axis(x)); }
Tensor sum(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(kSum, x.is<bool>() ? cast(x, DType::kI32) : x, axes, keepdims);
}

Tensor mean(const Tensor& x) { return mean(x, every_axis(x)); }
Tensor mean(const Tensor& x, const Axes& axes, bool keepdims) {
  const std::int64_t count = reduced_count("mean", x, axes);
  return sum(x, axes, keepdims) / count;
}

Tensor max(const Tensor& x) { return max(x, every_axis(x)); }
Tensor max(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(kMax, x, axes, keepdims);
}

Tensor min(const Tensor& x) { return min(x, every_axis(x)); }
Tensor min(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(kMin, x, axes, keepdims);
}

Tensor logsumexp(const Tensor& x) { return logsumexp(x, every_axis(x)); }
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reduced_count("logsumexp", x, axes) == 0) return sum(x, axes, keepdims) - kInfinity;
  const Tensor peak = stop_gradient(max(x, axes, /*keepdims=*/true));
  const Tensor shift = where(abs(peak) == kInfinity, 0, peak);
  const Tensor total = sum(exp(x - shift), axes, keepdims);
  // Where every element is -inf, the selection keeps log's infinite slope out of the gradient.
  return log(where(total == 0, 0, total)) + reshape(shift, total.shape());
}

}  // namespace reel
