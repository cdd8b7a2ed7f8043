#pragma once

#include <limits>
#include <string_view>

#include "reel/core/dispatch/context.h"
#include "reel/core/ops/composite.h"

// What linear algebra and its derivative rules share. A stack is a tensor whose last two axes are
// matrices.
namespace reel::internal {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The distance from 1 to the next number of the dtype that computes for `dtype`.
constexpr double epsilon_of(DType dtype) {
  return real_dtype(dtype) == DType::kF64 ? std::numeric_limits<double>::epsilon()
                                          : std::numeric_limits<float>::epsilon();
}

enum class Sides : std::uint8_t { kAny, kSquare };

// Throws, in the name of `name`, unless `type` is a stack of floating-point or complex matrices.
void check_stack(std::string_view name, const TensorType& type, Sides sides);

// The matrices that a public function was given, checked and widened from half precision. While it
// lives, products keep their full precision, whatever scope the caller is in.
class StackArgument {
 public:
  StackArgument(std::string_view name, const Tensor& given, Sides sides);

  const Tensor& operator*() const { return wide_; }
  const Tensor* operator->() const { return &wide_; }

  // A result, in the precision that was given.
  Tensor narrow(const Tensor& result) const { return narrowed(result, dtype_); }

 private:
  PrecisionScope plain_{DType::kF32};
  DType dtype_;
  Tensor wide_;
};

// A primitive on stacks.
OpSpec on_stacks(std::string_view name, decltype(OpSpec::infer) infer,
                 std::vector<AttributeSpec> attributes = {},
                 decltype(OpSpec::decompose) decompose = nullptr);

// The shape rule of one that makes a square matrix of a square matrix.
Types infer_like_square(const Call& call);

// The axes of a stack before its matrices, and then `inner`.
Shape stack_shape(const Shape& shape, const Shape& inner = {});

// A number for each matrix, or for each row or column, shaped to broadcast against the matrices.
inline Tensor per_matrix(const Tensor& x) { return reshape(x, joined({x.shape(), {1, 1}})); }
inline Tensor per_row(const Tensor& x) { return expand_dims(x, -1); }
inline Tensor per_column(const Tensor& x) { return expand_dims(x, -2); }

inline Tensor adjoint(const Tensor& a) { return conj(transpose_last(a)); }
Tensor hermitian_part(const Tensor& a);
Tensor diagonal_of(const Tensor& a);

// A bool matrix like those of `a`, which is true on the diagonal.
Tensor on_diagonal(const Tensor& a);
// The identity, as `columns` columns, once for each matrix of `a`.
Tensor identity_like(const Tensor& a, std::int64_t columns);

// The largest magnitude in each matrix, or 1 if that is 0, as `per_matrix` shapes it.
Tensor scale_of(const Tensor& a);
// `z` over the real `divisor`.
Tensor shrunk(const Tensor& z, const Tensor& divisor);
// `z` over its magnitude, and 1 where that is 0.
Tensor phase_of(const Tensor& z);

// The x with `a x = b`, for the lower or the upper triangle of `a`.
Tensor substituted(const Tensor& a, const Tensor& b, bool lower, bool unit_diagonal = false);

// The rows of `a`, or with an `axis` of -1 its columns, in `order`, and the reverse of that.
Tensor in_order(const Tensor& a, const Tensor& order, std::int64_t axis);
Tensor out_of_order(const Tensor& a, const Tensor& order, std::int64_t axis);

}  // namespace reel::internal
