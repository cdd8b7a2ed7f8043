#include "reel/core/ops/conversion.h"

#include <cmath>
#include <limits>

#include "reel/core/ops/composite.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel {
namespace internal {
namespace {

// The nearest values that `dtype` holds, still in the dtype of `x`.
Tensor saturated(const Tensor& x, DType dtype) {
  if (is_integer(x.dtype()) && is_integer(dtype)) {
    const auto [lowest, highest] = integer_range(dtype);
    const auto [own_lowest, own_highest] = integer_range(x.dtype());
    return minimum(maximum(x, std::max(lowest, own_lowest)), std::min(highest, own_highest));
  }
  if (!is_floating(dtype) || largest_finite(dtype) >= largest_finite(x.dtype())) return x;
  const Tensor wide = widened(x);
  return where(isinf(wide), wide, clip(wide, -largest_finite(dtype), largest_finite(dtype)));
}

}  // namespace

REEL_EARLY const Op kCast({
    .name = "cast",
    .kind = OpKind::kElementwise,
    .attributes = {{"dtype", AttributeSpec::kDType}},
    .linearity = Linearity::kJoint,
    .infer = [](const Call& call) -> Types {
      const DType dtype = call.attributes.dtype(0);
      check_domain(call.op.name, Domain::kAny, std::max(dtype, call.dtype(0)));
      return {{dtype, call.shape(0)}};
    },
    .moves_elements = true,
});

REEL_EARLY const Op kCopy([] {
  OpSpec spec = elementwise("copy", 1, Domain::kAny, Linearity::kJoint);
  spec.moves_elements = true;
  return spec;
}());

double largest_finite(DType dtype) {
  if (dtype == DType::kF16) return Float16::from_bits(0x7BFF);
  if (dtype == DType::kBF16) return BFloat16::from_bits(0x7F7F);
  return visit_float(dtype, []<typename T>() -> double { return std::numeric_limits<T>::max(); });
}

Tensor converted(const Tensor& x, DType dtype) { return cast(x, dtype); }

Tensor convert_to(const Tensor& x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (is_complex(from) && is_complex(dtype)) {
    return make_complex(convert_to(real(x), real_dtype(dtype)),
                        convert_to(imag(x), real_dtype(dtype)));
  }
  if (from == DType::kBool || is_complex(from) || is_complex(dtype) ||
      (is_integer(from) && is_floating(dtype))) {
    fail(ErrorKind::kDTypeMismatch, "convert: ", from, " to ", dtype,
         " is not a checked conversion; use cast");
  }
  return cast(saturated(x, dtype), dtype);
}

}  // namespace internal

using namespace internal;

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(dtype)) {
    return make_complex(cast(real(x), real_dtype(dtype)), cast(imag(x), real_dtype(dtype)));
  }
  if (is_complex(x.dtype())) return dtype == DType::kBool ? x != 0 : cast(real(x), dtype);
  return apply(kCast, {x}, {dtype});
}

Tensor real_scale_scalar(DType dtype, double factor, Device device) {
  if (is_inexact(dtype)) return constant("scale_real", factor, dtype, device);
  if (!std::isfinite(factor)) {
    fail(ErrorKind::kInvalidArgument, "scale_real: the factor ", factor,
         " is not finite, as one for ", dtype, " must be");
  }
  return constant("scale_real", dtype == DType::kBool ? Scalar(factor != 0) : std::round(factor),
                  dtype, device);
}

Tensor complex_scale_scalar(DType dtype, Scalar factor, Device device) {
  if (!is_complex(dtype)) {
    fail(ErrorKind::kInvalidArgument, "scale_complex: takes a complex dtype, not ", dtype);
  }
  return constant("scale_complex", factor, dtype, device);
}

Tensor scale_real(const Tensor& x, double factor) {
  return x * real_scale_scalar(x.dtype(), factor, x.device());
}

Tensor scale_complex(const Tensor& x, Scalar factor) {
  return x * complex_scale_scalar(x.dtype(), factor, x.device());
}

double internal::read_number(const Tensor& number) {
  if (number.is<float>()) return number.item<float>();
  return cast(number.to(Device::cpu()), DType::kF64).item<double>();
}

}  // namespace reel
