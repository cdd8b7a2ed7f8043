#include "reel/core/ops/linalg/determinants.h"

#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/linalg/stacks.h"
#include "reel/core/ops/statistics/cumulative.h"

namespace reel {
namespace internal {
namespace {

// For each element along the last axis, the product of the others. Nothing is divided by.
Tensor product_of_others(const Tensor& x) {
  const Tensor one = filled("det", with_extent(x.shape(), x.rank() - 1, 1), 1, x);
  const auto before = [&](const Tensor& t) {
    return cumprod(slice(concat({one, t}, -1), -1, 0, -1), -1);
  };
  return before(x) * flip(before(flip(x, -1)), -1);
}

// `a` as a diagonal matrix between two that full pivoting keeps far from singular, whatever the
// rank of `a` is: `rows a transpose(columns) = diag(pivots)`.
struct Diagonalized {
  explicit Diagonalized(const Tensor& a) {
    const Tensors lu = apply_all(kLu, {&a, 1}, {/*full_pivoting=*/true});
    pivots = diagonal_of(lu[0]);
    parity = per_matrix(cast(lu[3], a.dtype()));
    const auto inverse = [&](const Tensor& triangle, const Tensor& order) {
      return substituted(triangle, one_hot(order, a.size(-1), a.dtype()), /*lower=*/true,
                         /*unit_diagonal=*/true);
    };
    rows = inverse(lu[0], lu[1]);
    columns =
        inverse(transpose_last(triu(lu[0], 1) / per_row(where(pivots == 0, 1, pivots))), lu[2]);
  }

  // The cofactors of `a`, from those of the diagonal matrix times `columns`.
  Tensor cofactors(const Tensor& inner) const {
    return parity * matmul(transpose_last(rows), inner);
  }

  Tensor pivots;
  Tensor parity;
  Tensor rows;
  Tensor columns;
};

Tensors cofactors_formula(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  const Diagonalized form(in[0]);
  return {form.cofactors(per_row(product_of_others(form.pivots)) * form.columns)};
}

Tensors det_formula(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  const Tensors lu = apply_all(kLu, in, {/*full_pivoting=*/false});
  return {cast(lu[3], in[0].dtype()) * prod(diagonal_of(lu[0]), -1)};
}

Tensors slogdet_formula(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  const Tensors lu = apply_all(kLu, in, {/*full_pivoting=*/false});
  const Tensor pivots = diagonal_of(lu[0]);
  return {cast(lu[3], in[0].dtype()) * prod(where(pivots == 0, 0, phase_of(pivots)), -1),
          sum(log(abs(pivots)), -1)};
}

Types infer_determinant(const Call& call) {
  check_stack(call.op.name, call.type(0), Sides::kSquare);
  const Shape batch = stack_shape(call.shape(0));
  Types results = {{call.dtype(0), batch}};
  if (&call.op == &kSlogdet) results.push_back({real_dtype(call.dtype(0)), batch});
  return results;
}

}  // namespace

REEL_EARLY const Op kDet(on_stacks("det", infer_determinant, {}, det_formula));
REEL_EARLY const Op kSlogdet(on_stacks("slogdet", infer_determinant, {}, slogdet_formula));
REEL_EARLY const Op kCofactors(on_stacks("cofactors", infer_like_square, {}, cofactors_formula));

// At a diagonal matrix, a change couples two rows by the product of the other pivots.
Tensor cofactors_slope(const Tensor& a, const Tensor& direction) {
  const Diagonalized form(a);
  const Tensor change = matmul(matmul(form.rows, direction), transpose_last(form.columns));
  const Tensor is_diagonal = on_diagonal(a);
  const Tensor couplings =
      where(is_diagonal, 0, product_of_others(where(is_diagonal, 1, per_column(form.pivots))));
  const Tensor slope =
      where(is_diagonal, sum(couplings * per_column(diagonal_of(change)), -1, /*keepdims=*/true),
            -(couplings * transpose_last(change)));
  return form.cofactors(matmul(slope, form.columns));
}

}  // namespace internal

using namespace internal;

Tensor linalg::det(const Tensor& a) { return apply(kDet, {a}); }

linalg::Slogdet linalg::slogdet(const Tensor& a) {
  const Tensors results = apply_all(kSlogdet, {&a, 1});
  return {results[0], results[1]};
}

}  // namespace reel
