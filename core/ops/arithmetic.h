#pragma once

#include <optional>

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"

// Elementwise, with broadcasting. Integers wrap, their `/` and `%` truncate as in C++, and by zero
// they give 0. A float's `%` has the divisor's sign, as in NumPy. For bool, `+` is or and `*` is
// and.
namespace reel {

Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator%(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor operator-(const Tensor& x);

// These rebind `a` to a new tensor. Other copies of the old one keep its values.
inline Tensor& operator+=(Tensor& a, const TensorOrScalar& b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, const TensorOrScalar& b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, const TensorOrScalar& b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, const TensorOrScalar& b) { return a = a / b; }
inline Tensor& operator%=(Tensor& a, const TensorOrScalar& b) { return a = a % b; }

// An integer to a negative power truncates, as `/` does.
Tensor pow(const TensorOrScalar& base, const TensorOrScalar& exponent);
Tensor square(const Tensor& x);
Tensor reciprocal(const Tensor& x);
Tensor sign(const Tensor& x);

// That of a complex tensor is real.
Tensor abs(const Tensor& x);

// NaN if either is NaN. A tie splits the gradient evenly.
Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b);

// Rounding keeps the dtype, and has gradient 0. `round` takes a half to the even neighbour.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor trunc(const Tensor& x);
Tensor round(const Tensor& x);

// NumPy's `a // b`, which rounds down for integers too.
Tensor floor_divide(const TensorOrScalar& a, const TensorOrScalar& b);

// `x` held between the bounds, with NaN kept. On a bound, `x` gets the whole gradient.
Tensor clip(const Tensor& x, const TensorOrScalar& low, const TensorOrScalar& high);

// The same with `{}` or `std::nullopt` for one of them: `clip(x, 0, {})`.
struct NoBound {
  NoBound() = default;
  NoBound(std::nullopt_t /*none*/) {}
};
Tensor clip(const Tensor& x, const TensorOrScalar& low, NoBound high);
Tensor clip(const Tensor& x, NoBound low, const TensorOrScalar& high);

// `start + weight * (end - start)` for floating-point numbers, which is exact at both ends.
Tensor lerp(const Tensor& start, const Tensor& end, const TensorOrScalar& weight);

// For `nan_to_num`. The infinities become the dtype's largest and lowest numbers, unless given.
struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf = {};
  std::optional<double> neginf = {};
};

// `x` with finite numbers in place of NaN and the infinities, which get no gradient.
Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {});

namespace internal {

// The chain rule's product: `incoming * partial`, but 0 wherever `incoming` is 0.
Tensor chain(const Tensor& incoming, const TensorOrScalar& partial);

}  // namespace internal
}  // namespace reel
