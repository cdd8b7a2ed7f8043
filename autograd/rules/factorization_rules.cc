// The derivatives of factorisations. A gradient that is 0 stays 0 when it is divided by the gap
// between two equal eigenvalues, so only a function of their own vectors has no derivative.

#include "reel/autograd/rules/matrix_rules.h"
#include "reel/core/ops.h"

namespace reel::internal {
namespace {

using Incoming = std::span<const Tensor>;

// The x with x a* = b, for the lower or the upper triangle of `a`.
Tensor over_adjoint(const Tensor& b, const Tensor& a, bool lower) {
  return adjoint(substituted(a, adjoint(b), lower));
}

Tensor gradient_of(const Entry& e, Incoming d, std::size_t i) {
  return d[i].defined() ? d[i] : filled(e.op()->name, e.result(i).shape(), 0, e.result(i));
}

Tensors cholesky_rule(const Entry& e, const Mask& /*wanted*/, Incoming d) {
  const Tensor upper = adjoint(e.result(0));
  const Tensor inner = adjoint_times(e.result(0), d[0]);
  const Tensor halved = where(on_diagonal(inner), stretched(inner, 0.5), tril(inner));
  const Tensor one_side = substituted(upper, halved, /*lower=*/false);
  return {hermitian_part(substituted(upper, adjoint(one_side), /*lower=*/false))};
}

// What lies right of the leading square, or below it, is a triangular solve with that square.
Tensors lu_rule(const Entry& e, const Mask& /*wanted*/, Incoming d) {
  const Tensor factors = e.result(0);
  const std::int64_t side = std::min(factors.size(-2), factors.size(-1));
  const std::int64_t axis = factors.size(-2) > side ? -2 : -1;
  const Tensor square = slice(factors, axis, 0, side);
  const auto over_lower = [&](const Tensor& b) {
    return substituted(adjoint(square), b, /*lower=*/false, /*unit_diagonal=*/true);
  };
  Tensor of_square = slice(d[0], axis, 0, side);
  Tensor of_rest = slice(d[0], axis, side);
  if (const Tensor rest = slice(factors, axis, side); axis == -2) {
    of_rest = over_adjoint(of_rest, square, /*lower=*/false);
    of_square -= triu(adjoint_times(rest, of_rest));
  } else if (rest.size(-1) > 0) {
    of_rest = over_lower(of_rest);
    of_square -= tril(times_adjoint(of_rest, rest), -1);
  }
  const Tensor lower = where(on_diagonal(square), 1, tril(square));
  const Tensor inner = tril(adjoint_times(lower, tril(of_square, -1)), -1) +
                       triu(times_adjoint(triu(of_square), triu(square)));
  const Tensor pivoted =
      concat({over_adjoint(over_lower(inner), square, /*lower=*/false), of_rest}, axis);
  const Tensor gradient = out_of_order(pivoted, e.result(1), -2);
  return {e.attributes().flag(0) ? out_of_order(gradient, e.result(2), -1) : gradient};
}

// The columns of a wide matrix past its leading square are `q` times those of `r`.
Tensors qr_rule(const Entry& e, const Mask& /*wanted*/, Incoming d) {
  const Tensor q = e.result(0);
  const std::int64_t side = q.size(-1);
  const Tensor r = slice(e.result(1), -1, 0, side);
  const Tensor of_r = gradient_of(e, d, 1);
  const bool is_wide = of_r.size(-1) > side;
  Tensor of_q = gradient_of(e, d, 0);
  if (is_wide)
    of_q += matmul(q, times_adjoint(slice(e.result(1), -1, side), slice(of_r, -1, side)));
  const Tensor m = times_adjoint(r, triu(slice(of_r, -1, 0, side))) - adjoint_times(of_q, q);
  const Tensor mirrored = hermitian_part(tril(m) + tril(m, -1));
  Tensor gradient = over_adjoint(of_q + matmul(q, mirrored), r, /*lower=*/false);
  if (is_wide) gradient = concat({gradient, matmul(q, slice(of_r, -1, side))}, -1);
  return {e.attributes().flag(0) ? out_of_order(gradient, e.result(2), -1) : gradient};
}

// The values and the vectors, which an op that gave only the values has to find now.
Tensors with_vectors(const Entry& e) {
  return e.result_count() > 1 ? e.results() : apply_all(*e.op(), e.inputs(), {/*vectors=*/true});
}

bool has_gradient(Incoming d, std::size_t i) { return i < d.size() && d[i].defined(); }

// 1 / (values[j] - values[i]) in row i and column j, and 0 on the diagonal.
Tensor inverse_gaps(const Tensor& values) {
  const Tensor gaps = per_column(values) - per_row(values);
  return where(on_diagonal(gaps), 0, 1 / where(on_diagonal(gaps), 1, gaps));
}

// `inner` with the gradient of the values added along its diagonal.
Tensor plus_diagonal(const Tensor& inner, const Tensor& of_values) {
  if (!of_values.defined()) return inner;
  return inner + where(on_diagonal(inner), per_column(cast(of_values, inner.dtype())), 0);
}

Tensors eigh_rule(const Entry& e, const Mask& /*wanted*/, Incoming d) {
  const Tensors results = with_vectors(e);
  const Tensor& v = results[1];
  if (!has_gradient(d, 1)) return {times_adjoint(v * per_column(cast(d[0], v.dtype())), v)};
  const Tensor turns = stretched(adjoint_times(v, d[1]), inverse_gaps(results[0]));
  return {times_adjoint(matmul(v, plus_diagonal(hermitian_part(turns), d[0])), v)};
}

Tensors eig_rule(const Entry& e, const Mask& /*wanted*/, Incoming d) {
  const Tensors results = with_vectors(e);
  const Tensor& v = results[1];
  Tensor sides;
  if (has_gradient(d, 1)) {
    const Tensor turns = chain(adjoint_times(v, d[1]), conj(inverse_gaps(results[0])));
    sides = times_adjoint(plus_diagonal(turns, d[0]), v);
  } else {
    sides = per_row(d[0]) * adjoint(v);
  }
  return {cast(matmul(adjoint_inverse(v), sides), e.input(0).dtype())};
}

// The part of the gradient that comes from one set of singular vectors, with the other set left
// out on its right. They turn among themselves, in their phases, and out of the space that they
// span.
Tensor through_vectors(const Tensor& u, const Tensor& of_u, const Tensor& values) {
  const Tensor inner = adjoint_times(u, of_u);
  const Tensor sums = per_column(values) + per_row(values);
  const Tensor shares = per_column(values) / where(on_diagonal(sums), 1, sums);
  const Tensor over_gaps = stretched(inner, inverse_gaps(values));
  Tensor turns = stretched(over_gaps + adjoint(over_gaps), shares);
  const Tensor inverses = per_column(1 / values);
  if (is_complex(u.dtype()))
    turns += make_complex(0, chain(where(on_diagonal(inner), imag(inner), 0), 0.5 * inverses));
  Tensor within = matmul(u, turns);
  return u.size(-2) == u.size(-1) ? within : within + stretched(of_u - matmul(u, inner), inverses);
}

Tensors svd_rule(const Entry& e, const Mask& /*wanted*/, Incoming d) {
  const Tensors results = with_vectors(e);
  const Tensor& u = results[1];
  const Tensor& v = results[2];
  Tensor left = u * per_column(cast(gradient_of(e, d, 0), u.dtype()));
  if (has_gradient(d, 1)) left += through_vectors(u, d[1], results[0]);
  Tensor gradient = times_adjoint(left, v);
  if (has_gradient(d, 2)) gradient += times_adjoint(u, through_vectors(v, d[2], results[0]));
  return {gradient};
}

void add_factorization_rules(DerivativeTable& table) {
  table[kCholesky].pull_back = in_full_precision<cholesky_rule>;
  table[kLu].pull_back = in_full_precision<lu_rule>;
  table[kQr].pull_back = in_full_precision<qr_rule>;
  table[kEigh].pull_back = in_full_precision<eigh_rule>;
  table[kEig].pull_back = in_full_precision<eig_rule>;
  table[kSvd].pull_back = in_full_precision<svd_rule>;
}

REEL_AT_START void register_factorization_rules() { register_rules(add_factorization_rules); }

}  // namespace
}  // namespace reel::internal
