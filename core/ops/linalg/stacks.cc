#include "reel/core/ops/linalg/stacks.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel::internal {

void check_stack(std::string_view name, const TensorType& type, Sides sides) {
  const Shape& shape = type.shape;
  if (!is_inexact(type.dtype)) {
    fail(ErrorKind::kDTypeMismatch, name, ": takes floating-point numbers, not ", type,
         "; cast it first");
  }
  if (shape.size() < 2) fail(ErrorKind::kShape, name, ": ", shape, " has fewer than two axes");
  if (sides == Sides::kSquare && shape[-1] != shape[-2])
    fail(ErrorKind::kShape, name, ": takes square matrices, not a tensor of shape ", shape);
  if (std::max(shape[-1], shape[-2]) > std::numeric_limits<std::int32_t>::max())
    fail(ErrorKind::kShape, name, ": the matrices of ", shape, " are too long for i32 indices");
}

StackArgument::StackArgument(std::string_view name, const Tensor& given, Sides sides)
    : dtype_(given.dtype()) {
  check_stack(name, type_of(given), sides);
  wide_ = widened(given);
}

OpSpec on_stacks(std::string_view name, decltype(OpSpec::infer) infer,
                 std::vector<AttributeSpec> attributes, decltype(OpSpec::decompose) decompose) {
  return {.name = name,
          .attributes = std::move(attributes),
          .domain = Domain::kFloats,
          .infer = infer,
          .batch = batch_leading_axes,
          .decompose = decompose,
          .keeps_complex = true,
          .stays_whole = true};
}

Types infer_like_square(const Call& call) {
  check_stack(call.op.name, call.type(0), Sides::kSquare);
  return {call.type(0)};
}

Shape stack_shape(const Shape& shape, const Shape& inner) {
  return joined({sub_shape(shape, 0, std::ssize(shape) - 2), inner});
}

Tensor hermitian_part(const Tensor& a) {
  const Tensor half = stretched(a, 0.5);
  return half + adjoint(half);
}

Tensor diagonal_of(const Tensor& a) { return diagonal(a, 0, -2, -1); }

Tensor on_diagonal(const Tensor& a) {
  return eye(a.size(-2), a.size(-1), 0, DType::kBool, a.device());
}

Tensor identity_like(const Tensor& a, std::int64_t columns) {
  return broadcast_to(eye(a.size(-2), columns, 0, a.dtype(), a.device()),
                      stack_shape(a.shape(), {a.size(-2), columns}));
}

Tensor scale_of(const Tensor& a) {
  if (a.size(-2) == 0 || a.size(-1) == 0) return ones({}, real_dtype(a.dtype()), a.device());
  const Tensor largest = max(abs(stop_gradient(a)), {-2, -1}, /*keepdims=*/true);
  return where(largest == 0, 1, largest);
}

Tensor shrunk(const Tensor& z, const Tensor& divisor) {
  return is_complex(z.dtype()) ? make_complex(real(z) / divisor, imag(z) / divisor) : z / divisor;
}

Tensor phase_of(const Tensor& z) {
  return where(z == 0, 1, is_complex(z.dtype()) ? shrunk(z, abs(z)) : sign(z));
}

Tensor substituted(const Tensor& a, const Tensor& b, bool lower, bool unit_diagonal) {
  return apply(kSolveTriangular, {a, b}, {lower, unit_diagonal});
}

Tensor in_order(const Tensor& a, const Tensor& order, std::int64_t axis) {
  return take_along_axis(a, axis == -1 ? per_column(order) : per_row(order), axis);
}

Tensor out_of_order(const Tensor& a, const Tensor& order, std::int64_t axis) {
  return in_order(a, argsort(order), axis);
}

}  // namespace reel::internal
