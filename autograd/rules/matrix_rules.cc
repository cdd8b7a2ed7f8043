// The derivatives of solves, determinants and other functions of a matrix.

#include "reel/autograd/rules/matrix_rules.h"

#include "reel/autograd/rules/derivative.h"
#include "reel/core/ops.h"

namespace reel::internal {

Tensor adjoint_inverse(const Tensor& a) {
  const Tensors results =
      apply_all(kSolve, Tensors{a, identity_like(a, a.size(-1))}, {/*adjoint=*/true});
  return where(per_matrix(results[1]), kNan, results[0]);
}

namespace {

Tensors solve_rule(const Entry& e, const Mask& wanted, std::span<const Tensor> d) {
  const bool is_adjoint = e.attributes().flag(0);
  const Tensor of_b = apply_all(kSolve, Tensors{e.input(0), d[0]}, {!is_adjoint})[0];
  if (!wanted[0]) return {Tensor(), of_b};
  const Tensor x = e.result(0);
  return {is_adjoint ? times_adjoint(-x, of_b) : times_adjoint(-of_b, x), of_b};
}

Tensors solve_triangular_rule(const Entry& e, const Mask& wanted, std::span<const Tensor> d) {
  const bool lower = e.attributes().flag(0);
  const bool unit_diagonal = e.attributes().flag(1);
  const Tensor of_b = substituted(adjoint(e.input(0)), d[0], !lower, unit_diagonal);
  if (!wanted[0]) return {Tensor(), of_b};
  const Tensor whole = times_adjoint(-of_b, e.result());
  const std::int64_t offset = unit_diagonal ? 1 : 0;
  return {lower ? tril(whole, -offset) : triu(whole, offset), of_b};
}

Tensors det_rule(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  return {chain(per_matrix(d[0]), conj(apply(kCofactors, {e.input(0)})))};
}

// The cofactors are a gradient, so their derivative is its own transpose.
Tensors cofactors_rule(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  return {conj(cofactors_slope(e.input(0), conj(d[0])))};
}

// The two results are the parts of the complex logarithm of the determinant.
Tensors slogdet_rule(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  const Tensor& a = e.input(0);
  Tensor weight = d[1].defined() ? d[1] : zeros_like(e.result(1));
  if (is_complex(a.dtype())) {
    weight =
        make_complex(weight, d[0].defined() ? imag(d[0] * conj(e.result(0))) : TensorOrScalar(0));
  }
  return {chain(per_matrix(weight), adjoint_inverse(a))};
}

// Golub and Pereyra's formula, in an order that makes no square matrix of a tall one's longer side.
Tensors pinv_rule(const Entry& e, const Mask& /*wanted*/, std::span<const Tensor> d) {
  const Tensor& a = e.input(0);
  const Tensor x = e.result();
  const Tensor left = adjoint_times(d[0], times_adjoint(x, x));
  const Tensor right = adjoint_times(x, times_adjoint(x, d[0]));
  // Unscaled, a third factor of x could leave the dtype's range where the result does not.
  const Tensor scale = scale_of(a);
  return {left - matmul(shrunk(a, scale), matmul(stretched(x, scale), left)) + right -
          matmul(right, matmul(x, a)) - adjoint_times(x, times_adjoint(d[0], x))};
}

// The derivative in a direction is a corner of the exponential of [[a, direction], [0, a]]. The
// direction is scaled down first, since a large one would cost squarings and their digits.
Tensor exp_slope(const Tensor& a, const Tensor& direction) {
  const std::int64_t side = a.size(-1);
  if (side == 0) return direction;
  const Tensor scale = scale_of(direction) * side;
  const Tensor blocks =
      concat({concat({a, shrunk(direction, scale)}, -1), concat({zeros_like(a), a}, -1)}, -2);
  return stretched(slice(slice(linalg::matrix_exp(blocks), -2, 0, side), -1, side), scale);
}

void add_matrix_rules(DerivativeTable& table) {
  table[kSolve].pull_back = in_full_precision<solve_rule>;
  table[kSolveTriangular].pull_back = in_full_precision<solve_triangular_rule>;
  table[kDet].pull_back = det_rule;
  table[kCofactors].pull_back = in_full_precision<cofactors_rule>;
  table[kSlogdet].pull_back = slogdet_rule;
  table[kPinv].pull_back = in_full_precision<pinv_rule>;
  table[kMatrixExp] = {
      .pull_back = [](const Entry& e, const Mask&, std::span<const Tensor> d) -> Tensors {
        return {exp_slope(adjoint(e.input(0)), d[0])};
      },
      .push_forward = [](const Entry& e, std::span<const Tensor> d) -> Tensors {
        return {exp_slope(e.input(0), d[0])};
      }};
}

REEL_AT_START void register_matrix_rules() { register_rules(add_matrix_rules); }

}  // namespace
}  // namespace reel::internal
