#include "reel/core/ops/linalg/factorizations.h"

#include "reel/core/ir/sized_call.h"
#include "reel/core/ops/linalg/faults.h"
#include "reel/core/ops/linalg/iterations.h"
#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/linalg/stacks.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel {
namespace internal {
namespace {

// The types of the results of a factorisation.
struct FactorTypes {
  FactorTypes(const Call& call, Sides sides) : given(call.type(0)) {
    check_stack(call.op.name, given, sides);
    rows = given.shape[-2];
    columns = given.shape[-1];
    least = std::min(rows, columns);
  }

  TensorType operator()(DType dtype, const Shape& inner) const {
    return {dtype, stack_shape(given.shape, inner)};
  }

  const TensorType& given;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t least;
};

Types infer_cholesky(const Call& call) {
  const FactorTypes each(call, Sides::kSquare);
  return {each.given, each(DType::kBool, {})};
}

Types infer_lu(const Call& call) {
  const FactorTypes each(call, Sides::kAny);
  return {each.given, each(DType::kI32, {each.rows}), each(DType::kI32, {each.columns}),
          each(DType::kI32, {})};
}

Types infer_qr(const Call& call) {
  const FactorTypes each(call, Sides::kAny);
  return {each(call.dtype(0), {each.rows, each.least}),
          each(call.dtype(0), {each.least, each.columns}), each(DType::kI32, {each.columns})};
}

Types infer_svd(const Call& call) {
  const FactorTypes each(call, Sides::kAny);
  const TensorType values = each(real_dtype(call.dtype(0)), {each.least});
  if (!call.attributes.flag(0)) return {values};
  return {values, each(call.dtype(0), {each.rows, each.least}),
          each(call.dtype(0), {each.columns, each.least})};
}

Types infer_eigenpairs(const Call& call) {
  const FactorTypes each(call, Sides::kSquare);
  const bool is_hermitian = &call.op == &kEigh;
  const DType dtype = is_hermitian ? call.dtype(0) : complex_dtype(call.dtype(0));
  const TensorType values = each(is_hermitian ? real_dtype(dtype) : dtype, {each.rows});
  if (!call.attributes.flag(0)) return {values};
  return {values, {dtype, each.given.shape}};
}

OpSpec with_thin_factors(OpSpec spec) {
  spec.sizes = [](const SizedCall& call) {
    return std::vector{call.extent(0, -2).at_most(call.extent(0, -1))};
  };
  return spec;
}

// What to multiply each column by, so that its leading element is real and positive. That is not
// simply the largest, since rounding would then decide between the equal ones of (1, -1).
Tensor turn_of_columns(const Tensor& vectors) {
  if (vectors.size(-2) == 0)
    return filled("linalg", stack_shape(vectors.shape(), {1, 0}), 1, vectors);
  const Tensor sizes = abs(stop_gradient(vectors));
  const Tensor is_large = sizes >= 0.9 * max(sizes, -2, /*keepdims=*/true);
  return conj(phase_of(take_along_axis(vectors, argmax(is_large, -2, /*keepdims=*/true), -2)));
}

// Orthonormal columns, with as many more as make them square. Those come from the unit vectors
// that are furthest from the given ones. The weights keep rounding from deciding between equal
// rows.
Tensor completed(const Tensor& q) {
  const std::int64_t rows = q.size(-2);
  const std::int64_t given = q.size(-1);
  if (rows == given) return q;
  const Tensor weights = per_row(linspace(1, 0.9, rows, real_dtype(q.dtype()), q.device()));
  const Tensor order = apply_all(kLu, Tensors{stretched(stop_gradient(q), weights)}, {false})[1];
  const Tensor units = transpose_last(one_hot(slice(order, -1, given), rows, q.dtype()));
  const Tensor square = apply_all(kQr, Tensors{concat({q, units}, -1)}, {/*pivoting=*/false})[0];
  return concat({q, slice(square, -1, given)}, -1);
}

// A derivative will need the vectors, and to find them later would be to start again.
Tensor values_of(const Op& op, const Tensor& a) {
  return apply_all(op, {&a, 1}, {has_history(a) && context.keeps_history})[0];
}

}  // namespace

REEL_EARLY const Op kCholesky(on_stacks("cholesky", infer_cholesky));
REEL_EARLY const Op kLu(on_stacks("lu", infer_lu, {{"full_pivoting", AttributeSpec::kFlag}}));
REEL_EARLY const Op kQr(with_thin_factors(
    on_stacks("qr", infer_qr, {{"pivoting", AttributeSpec::kFlag}}, qr_by_reflections)));
REEL_EARLY const Op kSvd(with_thin_factors(
    on_stacks("svd", infer_svd, {{"vectors", AttributeSpec::kFlag}}, svd_by_rotations)));
REEL_EARLY const Op kEigh(on_stacks("eigh", infer_eigenpairs, {{"vectors", AttributeSpec::kFlag}},
                                    eigh_by_rotations));
REEL_EARLY const Op kEig(on_stacks("eig", infer_eigenpairs, {{"vectors", AttributeSpec::kFlag}}));

}  // namespace internal

using namespace internal;

Tensor linalg::cholesky(const Tensor& a, const CholeskyOptions& options) {
  const StackArgument wide("cholesky", a, Sides::kSquare);
  const Tensors results = apply_all(kCholesky, Tensors{*wide});
  const Tensor lower =
      unless_failed(MatrixFault::kInCholesky, results[0], results[1], options.status);
  return wide.narrow(options.upper ? adjoint(lower) : lower);
}

linalg::Lu linalg::lu(const Tensor& a, const LuOptions& options) {
  const StackArgument wide("lu", a, Sides::kAny);
  const Tensors results = apply_all(kLu, Tensors{*wide}, {options.column_order != nullptr});
  if (options.column_order != nullptr) *options.column_order = results[2];
  const std::int64_t least = std::min(wide->size(-2), wide->size(-1));
  const Tensor left = slice(results[0], -1, 0, least);
  return {transpose_last(one_hot(results[1], wide->size(-2), a.dtype())),
          wide.narrow(where(on_diagonal(left), 1, tril(left))),
          wide.narrow(triu(slice(results[0], -2, 0, least)))};
}

linalg::Qr linalg::qr(const Tensor& a, const QrOptions& options) {
  const StackArgument wide("qr", a, Sides::kAny);
  const Tensors results = apply_all(kQr, Tensors{*wide}, {options.column_order != nullptr});
  if (options.column_order != nullptr) *options.column_order = results[2];
  if (!options.complete) return {wide.narrow(results[0]), wide.narrow(results[1])};
  const Shape below =
      stack_shape(wide->shape(), {wide->size(-2) - results[1].size(-2), wide->size(-1)});
  return {wide.narrow(completed(results[0])),
          wide.narrow(concat({results[1], filled("qr", below, 0, *wide)}, -2))};
}

linalg::Svd linalg::svd(const Tensor& a, const SvdOptions& options) {
  const StackArgument wide("svd", a, Sides::kAny);
  const Tensors results = apply_all(kSvd, Tensors{*wide}, {/*vectors=*/true});
  const Tensor turn = turn_of_columns(results[1]);
  const auto finished = [&](const Tensor& vectors) {
    return wide.narrow(options.full_matrices ? completed(vectors * turn) : vectors * turn);
  };
  return {finished(results[1]), wide.narrow(results[0]), adjoint(finished(results[2]))};
}

Tensor linalg::svdvals(const Tensor& a) {
  const StackArgument wide("svdvals", a, Sides::kAny);
  return wide.narrow(values_of(kSvd, *wide));
}

linalg::Eigenpairs linalg::eigh(const Tensor& a) {
  const StackArgument wide("eigh", a, Sides::kSquare);
  const Tensors results = apply_all(kEigh, Tensors{*wide}, {/*vectors=*/true});
  return {wide.narrow(results[0]), wide.narrow(results[1] * turn_of_columns(results[1]))};
}

Tensor linalg::eigvalsh(const Tensor& a) {
  const StackArgument wide("eigvalsh", a, Sides::kSquare);
  return wide.narrow(values_of(kEigh, *wide));
}

// The primitive's derivative lets a vector's length drift, and dividing by it takes that out.
linalg::Eigenpairs linalg::eig(const Tensor& a) {
  const StackArgument wide("eig", a, Sides::kSquare);
  const Tensors results = apply_all(kEig, Tensors{*wide}, {/*vectors=*/true});
  const Tensor lengths = sqrt(sum(squared_magnitude(results[1]), -2, /*keepdims=*/true));
  return {results[0], results[1] * shrunk(turn_of_columns(results[1]), lengths)};
}

Tensor linalg::eigvals(const Tensor& a) {
  return values_of(kEig, *StackArgument("eigvals", a, Sides::kSquare));
}

}  // namespace reel
