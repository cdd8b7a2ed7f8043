#include "reel/core/ops/linalg/matrix_functions.h"

#include <array>

#include "reel/core/ops/control/control.h"
#include "reel/core/ops/linalg/factorizations.h"
#include "reel/core/ops/linalg/faults.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/linalg/stacks.h"
#include "reel/core/ops/statistics/statistics.h"

namespace reel {
namespace internal {
namespace {

// Pade's approximant of this degree is exact in f64 up to a 1-norm of 5.37 (Higham, 2005).
constexpr int kPadeDegree = 13;
constexpr double kPadeReach = 5.37;

Tensor pade_exp(const Tensor& a) {
  std::array<double, kPadeDegree + 1> c{1};
  for (int k = 0; k < kPadeDegree; ++k)
    c[k + 1] = c[k] * (kPadeDegree - k) / ((2 * kPadeDegree - k) * (k + 1));
  const Tensor a2 = matmul(a, a);
  const Tensor a4 = matmul(a2, a2);
  const Tensor a6 = matmul(a4, a2);
  const auto three_terms = [&](int k) {
    return stretched(a2, c[k]) + stretched(a4, c[k + 2]) + stretched(a6, c[k + 4]);
  };
  const auto every_other_term = [&](int k) {
    return stretched(identity_like(a, a.size(-1)), c[k]) + three_terms(k + 2) +
           matmul(a6, three_terms(k + 8));
  };
  const Tensor even = every_other_term(0);
  const Tensor odd = matmul(a, every_other_term(1));
  return apply_all(kSolve, Tensors{even - odd, even + odd}, {/*adjoint=*/false})[0];
}

// Each matrix is halved until it is within reach, and its result is squared as many times.
Tensors matrix_exp_formula(const Attributes& /*attributes*/, std::span<const Tensor> in) {
  if (in[0].size() == 0) return {zeros_like(in[0])};
  const Tensor size = linalg::matrix_norm(in[0], 1, /*keepdims=*/true);
  const Tensor halvings = where(isfinite(size), maximum(ceil(log2(size / kPadeReach)), 0), 0);
  const auto square = [](std::span<const Tensor> state, std::span<const Tensor>) -> Tensors {
    const Tensor& left = state[1];
    return {any(left > 1), left - 1, where(left > 0, matmul(state[2], state[2]), state[2])};
  };
  const Tensor near = pade_exp(stretched(in[0], exp2(-halvings)));
  const Tensor far = while_tensors(square, Tensors{any(halvings > 0), halvings, near})[2];
  return {where(isfinite(size), far, kNan)};
}

}  // namespace

REEL_EARLY const Op kMatrixExp(on_stacks("matrix_exp", infer_like_square, {}, matrix_exp_formula));

}  // namespace internal

using namespace internal;

Tensor linalg::matrix_norm(const Tensor& a, MatrixNorm kind, bool keepdims) {
  const StackArgument wide("matrix_norm", a, Sides::kAny);
  const Tensor norms =
      kind == MatrixNorm::kNuclear ? sum(svdvals(*wide), -1) : norm(*wide, {-2, -1});
  return wide.narrow(keepdims ? per_matrix(norms) : norms);
}

Tensor linalg::matrix_norm(const Tensor& a, double order, bool keepdims) {
  const StackArgument wide("matrix_norm", a, Sides::kAny);
  const double kind = std::abs(order);
  if (kind != 1 && kind != 2 && kind != kInfinity) {
    fail(ErrorKind::kInvalidArgument, "matrix_norm: the order is ", order,
         ", expected 1, 2, infinity or one of their negatives");
  }
  const Tensor sizes = kind == 2 ? svdvals(*wide) : sum(abs(*wide), kind == 1 ? -2 : -1);
  Tensor norms;
  if (sizes.size(-1) > 0) {
    norms = order > 0 ? max(sizes, -1) : min(sizes, -1);
  } else if (order > 0) {
    norms = sum(sizes, -1);
  } else {
    fail(ErrorKind::kShape, "matrix_norm: the empty matrices of ", wide->shape(),
         " have no norm of order ", order);
  }
  return wide.narrow(keepdims ? per_matrix(norms) : norms);
}

Tensor linalg::matrix_power(const Tensor& a, std::int64_t exponent) {
  const StackArgument wide("matrix_power", a, Sides::kSquare);
  // The selection keeps the history, so that the gradient is zeros and not missing.
  if (exponent == 0) {
    return where(full({}, true, DType::kBool, a.device()), identity_like(a, a.size(-1)), a);
  }
  Tensor factor = exponent < 0 ? inverse_of(MatrixFault::kInMatrixPower, *wide) : *wide;
  Tensor power;
  for (std::int64_t left = exponent; left != 0; left /= 2) {
    if (left != exponent) factor = matmul(factor, factor);
    if (left % 2 != 0) power = power.defined() ? matmul(power, factor) : factor;
  }
  return wide.narrow(power);
}

Tensor linalg::matrix_exp(const Tensor& a) { return apply(kMatrixExp, {a}); }

Tensor linalg::cross(const Tensor& a, const Tensor& b, std::int64_t axis) {
  const DType dtype = product_dtype("cross", a, b);
  check_broadcast("cross", a, b);
  const std::int64_t rank = std::max(a.rank(), b.rank());
  axis = resolve_axis("cross", axis, rank) - rank;
  const auto parts = [&](const Tensor& x) {
    if (x.rank() < -axis || x.size(axis) != 3) {
      fail(ErrorKind::kShape, "cross: axis ", axis, " of ", a.shape(), " and ", b.shape(),
           " must have 3 elements in both");
    }
    return split(widened(x), 3, axis);
  };
  const std::vector<Tensor> u = parts(a);
  const std::vector<Tensor> v = parts(b);
  return narrowed(
      concat({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
             axis),
      dtype);
}

}  // namespace reel
