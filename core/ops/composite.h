#pragma once

#include <limits>
#include <string_view>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/basic.h"

// What the families of ops share. A formula checks its arguments in its own name, and
// runs on f32 where it is given a half type, so that its result is rounded once.
namespace reel::internal {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline Tensor widened(const Tensor& x) { return cast(x, wide_dtype(x.dtype())); }

// A result that was computed for tensors of `dtype`. Bools and indices stay as they are.
inline Tensor narrowed(Tensor result, DType dtype) {
  return is_half(dtype) && result.is<float>() ? cast(result, dtype) : std::move(result);
}

// `formula(x)`, for real floating-point numbers.
template <typename Formula>
Tensor of_floats(std::string_view name, const Tensor& x, Formula formula) {
  check_domain(name, Domain::kFloats, x.dtype());
  return narrowed(formula(widened(x)), x.dtype());
}

// The same for complex numbers too.
template <typename Formula>
Tensor of_inexact(std::string_view name, const Tensor& x, Formula formula) {
  check_domain(name, Domain::kFloats, x.dtype(), /*takes_complex=*/true);
  return narrowed(formula(widened(x)), x.dtype());
}

// The dtype of two operands, which must agree if both are tensors.
DType dtype_of_pair(std::string_view name, const TensorOrScalar& a, const TensorOrScalar& b);

// `operand` as a tensor: a number gets `dtype`, and the device of `other`.
Tensor as_tensor(std::string_view name, const TensorOrScalar& operand, DType dtype,
                 const TensorOrScalar& other);

// Throws kNotBroadcastable unless they broadcast together.
void check_broadcast(std::string_view name, const Tensor& a, const Tensor& b);

// `formula(a, b)`, for real numbers of `domain` that broadcast together.
template <typename Formula>
Tensor of_pair(std::string_view name, Domain domain, const TensorOrScalar& a,
               const TensorOrScalar& b, Formula formula) {
  const DType dtype = dtype_of_pair(name, a, b);
  check_domain(name, domain, dtype);
  const Tensor left = widened(as_tensor(name, a, wide_dtype(dtype), b));
  const Tensor right = widened(as_tensor(name, b, wide_dtype(dtype), a));
  check_broadcast(name, left, right);
  return narrowed(formula(left, right), dtype);
}

// An elementwise primitive whose inputs and result have one dtype.
OpSpec elementwise(std::string_view name, int arity, Domain domain,
                   Linearity linearity = Linearity::kNone);

// An elementwise primitive of one floating-point input.
inline OpSpec float_function(std::string_view name) {
  return elementwise(name, 1, Domain::kFloats);
}

// Applies an elementwise primitive. A number becomes a tensor of rank 0. Beside a half tensor it
// stays f32.
Tensor apply_binary(const Op& op, const TensorOrScalar& a, const TensorOrScalar& b);

// The shape rule of an op that works along the last axis, and whose result is like its inputs.
Types infer_along_rows(const Call& call);

// Applies `op`, which works along the last axis and keeps the rank, along `axis` instead.
template <typename Callable>
Tensor along_axis(std::string_view name, const Tensor& x, std::int64_t axis, Callable op) {
  axis = resolve_axis(name, axis, x.shape().size());
  if (axis + 1 == x.rank()) return op(x);
  return swapaxes(op(swapaxes(x, axis, -1)), axis, -1);
}

// `value` repeated over `shape`, with the dtype and device of `like`, and one element of storage.
inline Tensor filled(std::string_view name, const Shape& shape, Scalar value, const Tensor& like) {
  return broadcast_to(constant(name, value, like.dtype(), like.device()), shape);
}

}  // namespace reel::internal
