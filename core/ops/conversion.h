#pragma once

#include "reel/core/tensor/scalar.h"
#include "reel/core/tensor/tensor.h"

namespace reel {
namespace internal {
Tensor convert_to(const Tensor& x, DType dtype);

// The largest number of a floating-point dtype that is finite.
double largest_finite(DType dtype);

// The only element of a real tensor, whatever its dtype and device.
double read_number(const Tensor& number);

}  // namespace internal

// From any dtype to any other. Integers wrap. A float becomes an integer by truncating and
// saturating, and NaN becomes 0. Anything but zero becomes true. A real dtype takes the real part.
Tensor cast(const Tensor& x, DType dtype);

// The checked conversion: float to float, complex to complex, and any real number to an integer or
// bool. Any other pair is kDTypeMismatch. A finite value that T cannot hold saturates.
template <Element T>
Tensor convert(const Tensor& x) {
  return internal::convert_to(x, dtype_of<T>);
}

// `factor` as a tensor of rank 0. An integer dtype rounds it half away from zero, and bool takes
// `factor != 0`. Those throw kInvalidArgument for one that is not finite or does not fit.
Tensor real_scale_scalar(DType dtype, double factor, Device device = default_device());

// The same for a complex factor. Throws kInvalidArgument unless `dtype` is complex.
Tensor complex_scale_scalar(DType dtype, Scalar factor, Device device = default_device());

// `x` times those.
Tensor scale_real(const Tensor& x, double factor);
Tensor scale_complex(const Tensor& x, Scalar factor);

}  // namespace reel
