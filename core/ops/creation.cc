#include "reel/core/ops/creation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/primitives.h"
#include "reel/core/visit_dtype.h"

namespace reel {
namespace internal {
namespace {

constexpr double kInt64Limit = 0x1p63;

bool holds(DType dtype, std::int64_t value) {
  return visit_dtype(dtype, [&]<typename T>() {
    if constexpr (std::integral<T>) {
      return value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
    }
    return true;
  });
}

// Throws unless `dtype` is floating-point or holds `value` exactly.
void check_fits(std::string_view op, const Scalar& value, DType dtype) {
  if (!is_integer(dtype) && dtype != DType::kBool) return;
  const double real = value.real();
  const bool whole = real == std::trunc(real) && real >= -kInt64Limit && real < kInt64Limit;
  if (value.is_integer() ? holds(dtype, value.integer())
                         : whole && holds(dtype, static_cast<std::int64_t>(real))) {
    return;
  }
  fail(ErrorKind::kInvalidArgument, op, ": ", dtype, " cannot hold the number ", value,
       "; cast the tensor first");
}

}  // namespace

REEL_EARLY const Op kScalar({
    .name = "scalar",
    .arity = 0,
    .attributes = {{"value", AttributeSpec::kNumber}, {"dtype", AttributeSpec::kDType}},
    .infer = [](const Call& call) -> Types {
      check_fits(call.op.name, call.attributes.number(0), call.attributes.dtype(1));
      return {{call.attributes.dtype(1), {}}};
    },
});

REEL_EARLY const Op kIota({
    .name = "iota",
    .arity = 0,
    .attributes = {{"count", AttributeSpec::kInteger}, {"dtype", AttributeSpec::kDType}},
    .infer = [](const Call& call) -> Types {
      return {{call.attributes.dtype(1), {call.attributes.integer(0)}}};
    },
});

Tensor constant(std::string_view op, Scalar value, DType dtype, Device device) {
  check_fits(op, value, dtype);
  const Attribute number = value.is_integer() ? Attribute(value.integer()) : value.real();
  return apply(kScalar, {}, {number, dtype}, device);
}

}  // namespace internal

using internal::constant;

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device) {
  const Tensor element = constant("full", value, dtype.value_or(value.dtype()), device);
  return contiguous(broadcast_to(element, shape));
}

Tensor zeros(const Shape& shape, DType dtype, Device device) {
  return full(shape, 0, dtype, device);
}
Tensor ones(const Shape& shape, DType dtype, Device device) {
  return full(shape, 1, dtype, device);
}

Tensor full_like(const Tensor& x, Scalar value) {
  return full(x.shape(), value, x.dtype(), x.device());
}
Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
Tensor ones_like(const Tensor& x) { return full_like(x, 1); }

Tensor arange(Scalar stop, std::optional<DType> dtype, Device device) {
  return arange(0, stop, 1, dtype, device);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Device device) {
  const double steps = std::ceil((stop.real() - start.real()) / step.real());
  if (!(std::abs(steps) < internal::kInt64Limit)) {
    internal::fail(ErrorKind::kInvalidArgument, "arange: cannot go from ", start, " to ", stop,
                   " in steps of ", step);
  }
  const DType type =
      dtype.value_or(std::max({DType::kI32, start.dtype(), stop.dtype(), step.dtype()}));
  const auto count = static_cast<std::int64_t>(std::max(steps, 0.0));
  if (count > 0) internal::check_fits("arange", start.real() + (steps - 1) * step.real(), type);
  Tensor counting = internal::apply(internal::kIota, {}, {count, type}, device);
  if (start.real() == 0 && step.real() == 1) return counting;
  return counting * constant("arange", step, type, device) +
         constant("arange", start, type, device);
}

}  // namespace reel
