#include "reel/core/ops/creation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reel/core/ops/composite.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel {
namespace internal {
namespace {

constexpr double kInt64Limit = 0x1p63;

bool holds(DType dtype, std::int64_t value) {
  const auto [lowest, highest] = integer_range(dtype);
  return value >= lowest && value <= highest;
}

// Throws unless `dtype` holds `value`: exactly, if it is an integer or bool.
void check_fits(std::string_view op, const Scalar& value, DType dtype) {
  if (is_complex(value.dtype()) && !is_complex(dtype)) {
    fail(ErrorKind::kDTypeMismatch, op, ": ", dtype, " cannot hold the complex number ", value,
         "; cast the tensor first");
  }
  if (is_inexact(dtype)) return;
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
      check_domain(call.op.name, Domain::kAny, call.attributes.dtype(1));
      check_fits(call.op.name, call.attributes.number(0), call.attributes.dtype(1));
      return {{call.attributes.dtype(1), {}}};
    },
});

REEL_EARLY const Op kIota({
    .name = "iota",
    .arity = 0,
    .attributes = {{"count", AttributeSpec::kInteger}, {"dtype", AttributeSpec::kDType}},
    .infer = [](const Call& call) -> Types {
      const DType dtype = call.attributes.dtype(1);
      if (!is_native(dtype)) call.fail(ErrorKind::kDTypeMismatch, "cannot count in ", dtype);
      return {{dtype, {call.attributes.integer(0)}}};
    },
});

Tensor constant(std::string_view op, Scalar value, DType dtype, Device device) {
  check_fits(op, value, dtype);
  if (is_complex(dtype)) {
    return make_complex(constant(op, value.real(), real_dtype(dtype), device), value.imag());
  }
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
  // A long double holds every i64 exactly.
  const auto exact = [](const Scalar& x) { return static_cast<long double>(x.integer()); };
  const bool is_whole = start.is_integer() && stop.is_integer() && step.is_integer();
  const double steps =
      is_whole ? static_cast<double>(std::ceil((exact(stop) - exact(start)) / exact(step)))
               : std::ceil((stop.real() - start.real()) / step.real());
  if (!(std::abs(steps) < internal::kInt64Limit)) {
    internal::fail(ErrorKind::kInvalidArgument, "arange: cannot go from ", start, " to ", stop,
                   " in steps of ", step);
  }
  const DType type =
      dtype.value_or(std::max({DType::kI32, start.dtype(), stop.dtype(), step.dtype()}));
  const DType counted = internal::working_dtype(type);
  const auto count = static_cast<std::int64_t>(std::max(steps, 0.0));
  if (count > 0) internal::check_fits("arange", start.real() + (steps - 1) * step.real(), type);
  const Tensor counting = internal::apply(internal::kIota, {}, {count, counted}, device);
  if (start.real() == 0 && step.real() == 1) return cast(counting, type);
  const bool is_unsigned = counted == DType::kU8 || counted == DType::kU32;
  if (is_unsigned && step.real() < 0) {
    return constant("arange", start, counted, device) -
           counting * constant("arange", -step.real(), counted, device);
  }
  return cast(counting * constant("arange", step, counted, device) +
                  constant("arange", start, counted, device),
              type);
}

Tensor linspace(double start, double stop, std::int64_t count, DType dtype, Device device) {
  if (count < 0) {
    internal::fail(ErrorKind::kInvalidArgument, "linspace: the count is ", count);
  }
  if (count == 1) return cast(full({1}, start, DType::kF64, device), dtype);
  // Each half is measured from its own end, so that both ends are exact.
  const DType counted = is_floating(dtype) ? internal::wide_dtype(dtype) : DType::kF64;
  const Tensor ahead = arange(count, counted, device);
  const Tensor behind = (count - 1) - ahead;
  const double step = (stop - start) / static_cast<double>(count - 1);
  const Tensor values = where(ahead < behind, start + step * ahead, stop - step * behind);
  return cast(is_integer(dtype) ? floor(values) : values, dtype);
}

}  // namespace reel
