#include <cmath>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

using namespace linalg;

// Near a diagonal of 1, 2, 3 and so on, so that it is far from singular and its values lie apart.
// make_ops.py has this and the next three.
Tensor spread(const Tensor& a) {
  const Tensor steps = cast(arange(a.size(-1), DType::kI32, a.device()) + 1, a.dtype());
  return a / 16 + eye(a.size(-2), a.size(-1), 0, a.dtype(), a.device()) * steps;
}

// The same with its rows moved round, so that elimination has to pivot.
Tensor rolled(const Tensor& a) { return roll(spread(a), 1, -2); }

Tensor hermitian(const Tensor& a) { return (spread(a) + conj(transpose_last(spread(a)))) / 2; }

// Several results end to end, in the dtype of the first.
Tensor joined(std::vector<Tensor> parts) {
  const DType dtype = parts[0].dtype();
  for (Tensor& part : parts) part = flatten(cast(part, dtype));
  return concat(parts);
}

Tensor lu_factors(const Tensor& a) {
  const auto [p, l, u] = lu(a);
  return joined({p, l, u});
}

Tensor fully_pivoted_lu(const Tensor& a) {
  Tensor order;
  const auto [p, l, u] = lu(a, {.column_order = &order});
  return joined({matmul(p, matmul(l, u)), order});
}

Tensor qr_factors(const Tensor& a, const QrOptions& options = {}) {
  const auto [q, r] = qr(a, options);
  return joined({q, r});
}

Tensor pivoted_qr(const Tensor& a) {
  Tensor order;
  return qr_factors(a, {.column_order = &order});
}

// Any basis of the rest of the space will do, so this is the projection onto that.
Tensor complete_qr(const Tensor& a) {
  const Tensor rest = slice(qr(a, {.complete = true}).q, -1, a.size(-1));
  return matmul(rest, conj(transpose_last(rest)));
}

Tensor svd_factors(const Tensor& a) {
  const auto [u, s, vh] = svd(a);
  return joined({u, s, vh});
}

Tensor eigh_pairs(const Tensor& a) {
  const auto [values, vectors] = eigh(a);
  return joined({vectors, values});
}

Tensor eig_pairs(const Tensor& a) {
  const auto [values, vectors] = eig(a.to(Device::cpu()));
  return cast(joined({vectors, values}), a.dtype()).to(a.device());
}

Tensor slogdet_parts(const Tensor& a) {
  const auto [sign, logabsdet] = slogdet(a);
  return joined({sign, logabsdet});
}

Tensor lstsq_parts(const Tensor& a, const Tensor& b) {
  const auto [solution, residuals, rank, singular_values] = lstsq(a, b);
  return joined({solution, residuals, rank, singular_values});
}

}  // namespace

// Sides above 8 take other kernels than smaller ones do.
OpCases linalg_rows() {
  OpCases rows = {
      {"solve", {{2, 3, 3}, {2, 3, 2}}, OP(solve(rolled(a), b)), "la.solve(rolled(a), b)"},
      {"solve_large", {{9, 9}, {9}}, OP(solve(rolled(a), b)), "la.solve(rolled(a), b)"},
      {"solve_broadcast",
       {{2, 1, 2, 2}, {3, 2, 1}},
       OP(solve(rolled(a), b)),
       "la.solve(rolled(a), b)"},
      {"inv", {{3, 3}}, OP(inv(rolled(a))), "la.inv(rolled(a))"},
      {"solve_triangular",
       {{9, 9}, {9, 2}},
       OP(solve_triangular(spread(a), b, Triangle::kUpper)),
       "la.solve(np.triu(spread(a)), b)"},
      {"solve_triangular_adjoint",
       {{3, 3}, {3}},
       OP(solve_triangular(spread(a), b, Triangle::kLower,
                           {.adjoint = true, .unit_diagonal = true})),
       "la.solve((np.tril(spread(a), -1) + np.eye(3)).conj().T, b)"},
      {"cholesky", {{2, 3, 3}}, OP(cholesky(spread(a))), "la.cholesky(hermitian(a))"},
      {"cholesky_solve",
       {{9, 9}, {9, 1}},
       OP(cholesky_solve(cholesky(hermitian(a), {.upper = true}), b, {.upper = true})),
       "la.solve(hermitian(a), b)"},
      {"det", {{2, 3, 3}}, OP(det(rolled(a))), "la.det(rolled(a))"},
      {"cofactors",
       {{3, 3}},
       OP(internal::apply(internal::kCofactors, {rolled(a)})),
       "la.det(rolled(a)) * la.inv(rolled(a)).T"},
      {"slogdet", {{4, 4}}, OP(slogdet_parts(rolled(a))), "joined(*la.slogdet(rolled(a)))"},
      {"lu_wide", {{3, 4}}, OP(lu_factors(rolled(a))), "joined(*lu(rolled(a)))"},
      {"lu_tall", {{9, 3}}, OP(lu_factors(rolled(a))), "joined(*lu(rolled(a)))"},
      {"lu_full_pivoting",
       {{3, 3}},
       OP(fully_pivoted_lu(rolled(a))),
       "joined(rolled(a)[:, ::-1], np.array([2, 1, 0]))"},
      {"qr", {{4, 3}}, OP(qr_factors(spread(a))), "joined(*la.qr(spread(a)))"},
      {"qr_pivoted_wide",
       {{2, 3}},
       OP(pivoted_qr(spread(a))),
       "joined(*la.qr(spread(a)[:, [1, 0, 2]]))"},
      {"qr_complete",
       {{4, 2}},
       OP(complete_qr(spread(a))),
       "np.eye(4) - spread(a) @ la.pinv(spread(a))"},
      {"eigh", {{3, 3}}, OP(eigh_pairs(spread(a))), "eigenpairs(*la.eigh(hermitian(a)))"},
      {"eigvalsh_large", {{9, 9}}, OP(eigvalsh(spread(a))), "la.eigvalsh(hermitian(a))"},
      {"eig", {{3, 3}}, OP(eig_pairs(spread(a))), "eigenpairs(*la.eig(spread(a))).astype(a.dtype)"},
      {"svd", {{3, 2}}, OP(svd_factors(spread(a))), "singular_factors(spread(a))"},
      {"nuclear_norm",
       {{2, 3}},
       OP(matrix_norm(spread(a), MatrixNorm::kNuclear)),
       "la.matrix_norm(spread(a), ord='nuc')"},
      {"pinv", {{2, 3}}, OP(pinv(spread(a))), "la.pinv(spread(a))"},
      {"lstsq", {{3, 2}, {3, 2}}, OP(lstsq_parts(spread(a), b)), "joined(*la.lstsq(spread(a), b))"},
      {"matrix_power", {{3, 3}}, OP(matrix_power(rolled(a), -3)), "la.matrix_power(rolled(a), -3)"},
      {"matrix_exp", {{2, 2}}, OP(matrix_exp(a / 2)), "torch.matrix_exp(a / 2)"},
  };
  for (OpCase& row : rows) row.traits = kComplex | kNoHalves | kNoOnnx;
  rows.push_back({"matrix_norm_of_rows",
                  {{2, 3, 4}},
                  OP(matrix_norm(a, INFINITY, /*keepdims=*/true)),
                  "la.matrix_norm(a, ord=np.inf, keepdims=True)",
                  kComplex});
  rows.push_back({"cross", {{2, 3}, {3}}, OP(cross(a, b)), "np.cross(a, b)", kNumbers});
  return rows;
}

}  // namespace reel::test
