#include <numbers>

#include "names.h"

namespace reel::api {
namespace {

void use_solving(const Tensor& a) {
  using namespace linalg;
  const Tensor b = tensor<double>({6, 7});
  Tensor failed;
  CHECK(totals(solve(a, b), 2) && totals(inv(a), 5.0 / 16) && totals(pinv(a), 5.0 / 16));
  CHECK(totals(isnan(solve(0 * a, b, {.status = &failed})), 2) && totals(failed, 1));
  CHECK(totals(solve_triangular(a, b, Triangle::kLower), 2.3) &&
        totals(solve_triangular(a, b, Triangle::kUpper,
                                {.adjoint = true, .unit_diagonal = true, .status = &failed}),
               1));
  const CholeskyOptions upper{.upper = true, .status = &failed};
  CHECK(totals(cholesky(a), 5) && totals(cholesky_solve(cholesky(a, upper), b, upper), 2));
  const LeastSquares fit = lstsq(a, b);
  CHECK(totals(fit.solution, 2) && totals(fit.residuals, 0) && totals(fit.rank, 2) &&
        totals(fit.singular_values, 9) && totals(matrix_rank(a, {.rtol = 0.9}), 1));
}

void use_factorizations(const Tensor& a) {
  using namespace linalg;
  Tensor order;
  const Lu triangles = lu(a, {.column_order = &order});
  CHECK(totals(triangles.p, 2) && totals(matmul(triangles.l, triangles.u), 13) &&
        totals(order[0], 1));
  const Qr turned = qr(a, {.complete = true, .column_order = &order});
  CHECK(totals(matmul(turned.q, turned.r), 13));
  const Svd parts = svd(a, {.full_matrices = true});
  CHECK(totals(matmul(parts.u * parts.s, parts.vh), 13) && totals(svdvals(a), 9));
  const Eigenpairs pairs = eigh(a);
  CHECK(totals(pairs.eigenvalues, 9) && totals(square(pairs.eigenvectors), 2) &&
        totals(eigvalsh(a), 9) && totals(eig(a).eigenvalues, 9) && totals(eigvals(a), 9));
  const Slogdet size = slogdet(a);
  CHECK(totals(det(a), 16) && totals(size.sign * exp(size.logabsdet), 16));
  CHECK(totals(matrix_norm(a, MatrixNorm::kFrobenius), 7) && totals(matrix_norm(a, 1), 7) &&
        totals(matrix_norm(a, MatrixNorm::kNuclear), 9));
  CHECK(totals(matrix_power(a, 2), 85) && totals(matrix_exp(0 * a), 2) &&
        totals(cross(eye(3)[0], eye(3)[1])[2], 1));
}

void use_transforms(const Tensor& a) {
  using namespace fft;
  CHECK(totals(fft::fft(a, {.n = 4, .axis = 0, .norm = Norm::kForward}), 6) &&
        totals(ifft(a, {.norm = Norm::kBackward}), 6) && totals(irfft(rfft(a)), 13));
  const AxesOptions both{.n = {2, 2}, .axes = {0, 1}, .norm = Norm::kOrtho};
  for (const Tensor& same : {ifft2(fft2(a)), irfft2(rfft2(a)), ifftn(fftn(a, both), both),
                             irfftn(rfftn(a)), ifftshift(fftshift(a))})
    CHECK(totals(same, 13));
  CHECK(totals(fftfreq(4), -0.5) && totals(rfftfreq(4), 0.75));
  CHECK(totals(hann_window(8), 4) && totals(hamming_window(8), 8 * 0.54) &&
        totals(blackman_window(8), 8 * 0.42) && totals(hann_window(3, {.periodic = false}), 1));
  const StftOptions frames{.hop = 4,
                           .window = hann_window(8),
                           .center = false,
                           .pad_mode = PadMode::kEdge,
                           .onesided = false,
                           .norm = Norm::kOrtho};
  CHECK(is_shaped(stft(ones({16}), 8, frames), {8, 3}));
}

void use_selections() {
  const Tensor n = tensor({2, 0, 2, 5});
  const Padded found = nonzero(n, {.size = 4, .fill = -1});
  CHECK(totals(nonzero(n), 5) && totals(found.values, 4) && totals(found.count, 3));
  CHECK(totals(masked_select(n, n > 2), 5) && totals(unique(n), 7));
  const Unique all = unique_all(n);
  CHECK(totals(all.values, 7) && totals(all.indices, 4) && totals(all.inverse, 4) &&
        totals(all.counts, 4) && totals(all.count, 3));
  CHECK(totals(bincount(n, {.weights = n, .size = 6}), 9) &&
        is_shaped(bincount(n, {.minlength = 9}), {9}));
  CHECK(totals(searchsorted(sort(n), scalar(2), Side::kLeft), 1) &&
        totals(searchsorted(sort(n), scalar(2), Side::kRight), 3));
  const Tensor x = cast(n, DType::kF32);
  CHECK(totals(median(x), 2) && totals(quantile(x, 1), 5));
}

void use_special_functions() {
  const Tensor half = scalar(0.5);
  CHECK(totals(lgamma(half), std::lgamma(0.5)) && totals(digamma(2 * half), -std::numbers::egamma));
  CHECK(totals(erfc(erfinv(half)), 0.5) && totals(xlogy(0, 0 * half), 0) && totals(logit(half), 0));
}

}  // namespace

void use_science_names() {
  const Tensor a = tensor<double>({{4, 2}, {2, 5}});
  use_solving(a);
  use_factorizations(a);
  use_transforms(a);
  use_selections();
  use_special_functions();
}

}  // namespace reel::api
