#include "reel/core/ops/reduction.h"

#include <algorithm>
#include <limits>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/composite.h"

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

OpSpec reduction(std::string_view name, const Op& combine, Domain domain,
                 decltype(OpSpec::decompose) decompose = nullptr) {
  return {.name = name,
          .kind = OpKind::kReduction,
          .attributes = {{"axes", AttributeSpec::kIntegers}, {"keepdims", AttributeSpec::kFlag}},
          .domain = domain,
          .linearity = &combine == &kAdd ? Linearity::kJoint : Linearity::kNone,
          .infer = infer_reduction,
          .batch = batch_shifting_axes,
          .combine = &combine,
          .decompose = decompose,
          .decomposes_complex = decompose != nullptr};
}

// Halves each axis until one position is left. With no division, zeros do the derivatives no harm.
Tensors multiply_in_pairs(const Attributes& attributes, std::span<const Tensor> in) {
  Tensor x = in[0];
  for (const std::int64_t axis : attributes.integers(0)) {
    while (const std::int64_t half = x.size(axis) / 2) {
      const Tensor pairs = slice(x, axis, 0, half) * slice(x, axis, half, 2 * half);
      x = x.size(axis) == 2 * half ? pairs : concat({pairs, slice(x, axis, -1)}, axis);
    }
  }
  return {attributes.flag(1) ? x : squeeze(x, attributes.integers(0))};
}

Tensor reduce(const Op& op, const Tensor& x, const Axes& axes, bool keepdims) {
  return apply(op, {x}, {resolve_axes(op.name, axes, x.shape().size()), keepdims});
}

}  // namespace

REEL_EARLY const Op kSum(reduction("sum", kAdd, Domain::kNumbers));
REEL_EARLY const Op kProd(reduction("prod", kMultiply, Domain::kNumbers, multiply_in_pairs));
REEL_EARLY const Op kMax(reduction("max", kMaximum, Domain::kAny));
REEL_EARLY const Op kMin(reduction("min", kMinimum, Domain::kAny));

Tensor countable(const Tensor& x) {
  if (item_size(x.dtype()) > 1) return x;
  return cast(x, x.is<std::uint8_t>() ? DType::kU32 : DType::kI32);
}

std::int64_t reduced_count(std::string_view op, const Tensor& x, const Axes& axes) {
  std::int64_t count = 1;
  for (const std::int64_t axis : resolve_axes(op, axes, x.shape().size())) count *= x.size(axis);
  return count;
}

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
Tensor sum(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return reduce(kSum, countable(x), axes, keepdims);
}

Tensor prod(const Tensor& x) { return prod(x, every_axis(x)); }
Tensor prod(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  if (reduced_count("prod", x, axes) == 0) return sum(x, axes, keepdims) + 1;
  return reduce(kProd, countable(x), axes, keepdims);
}

Tensor max(const Tensor& x) { return max(x, every_axis(x)); }
Tensor max(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return reduce(kMax, x, axes, keepdims);
}

Tensor min(const Tensor& x) { return min(x, every_axis(x)); }
Tensor min(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return reduce(kMin, x, axes, keepdims);
}

Tensor any(const Tensor& x) { return any(x, every_axis(x)); }
Tensor any(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  const Tensor truth = cast(x, DType::kBool);
  if (reduced_count("any", x, axes) == 0) return sum(truth, axes, keepdims) != 0;
  return max(truth, axes, keepdims);
}

Tensor all(const Tensor& x) { return all(x, every_axis(x)); }
Tensor all(const Tensor& x, const Axes& axes, internal::Bool keepdims) {
  return !any(!x, resolve_axes("all", axes, x.shape().size()), keepdims);
}

}  // namespace reel
