#include "reel/backends/cpu/linalg/reductions.h"

#include "reel/backends/cpu/linalg/eigen.h"

// These have to follow the settings.
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

namespace reel::internal::cpu {
namespace {

template <typename T>
using EigenVector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

// Eigen's weights are those of the reflections that clear, and Reel's those that undo that.
template <typename Coefficients, typename T>
void keep_weights(const Coefficients& coefficients, T* weights) {
  for (Eigen::Index i = 0; i < coefficients.size(); ++i) weights[i] = conjugate(coefficients(i));
}

template <typename Main, typename Beside>
Diagonals diagonals_from(const Main& main, const Beside& beside) {
  return {{main.begin(), main.end()}, {beside.begin(), beside.end()}};
}

}  // namespace

template <typename T>
bool factorize_small_cholesky(Block<T> a) {
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, 0, kSmallCholesky, kSmallCholesky> lower(a.rows,
                                                                                            a.rows);
  for (std::int64_t j = 0; j < a.rows; ++j) {
    for (std::int64_t i = j; i < a.rows; ++i) lower(i, j) = conjugate(a.at(j, i));
  }
  if (Eigen::internal::llt_inplace<T, Eigen::Lower>::unblocked(lower) >= 0) return false;
  for (std::int64_t j = 0; j < a.rows; ++j) {
    for (std::int64_t i = j; i < a.rows; ++i) a.at(j, i) = conjugate(lower(i, j));
  }
  return lower.diagonal().real().allFinite();
}

template <typename T>
void reduce_to_triangle(Block<T> a, T* weights, std::int32_t* order) {
  EigenMatrix<T> matrix = eigen_copy(a);
  if (order == nullptr) {
    EigenVector<T> coefficients(std::min(a.rows, a.columns));
    Eigen::internal::householder_qr_inplace_unblocked(matrix, coefficients);
    keep_weights(coefficients, weights);
    return copy_block(block_of(matrix), a);
  }
  const Eigen::ColPivHouseholderQR<EigenMatrix<T>> qr(matrix);
  keep_weights(qr.hCoeffs(), weights);
  std::ranges::copy(qr.colsPermutation().indices(), order);
  copy_block(block_of(qr.matrixQR()), a);
}

template <typename T>
Diagonals reduce_to_tridiagonal(Block<T> a, T* weights) {
  const Eigen::Tridiagonalization<EigenMatrix<T>> form(eigen_copy(a));
  keep_weights(form.householderCoefficients(), weights);
  copy_block(block_of(form.packedMatrix()), a);
  return diagonals_from(form.diagonal(), form.subDiagonal());
}

template <typename T>
Diagonals reduce_to_bidiagonal(Block<T> a, T* left_weights, T* right_weights) {
  const Eigen::internal::UpperBidiagonalization<EigenMatrix<T>> form(eigen_copy(a));
  const EigenMatrix<T>& packed = form.householder();
  keep_weights(packed.diagonal(), left_weights);
  keep_weights(packed.diagonal(1).conjugate(), right_weights);
  copy_block(block_of(packed), a);
  const auto& bands = form.bidiagonal().coeffs();
  return diagonals_from(bands.row(1), bands.row(0).tail(a.columns - 1));
}

#define REEL_INSTANTIATE_CHOLESKY(T) template bool factorize_small_cholesky(Block<T>);
REEL_FOR_EACH_INEXACT(REEL_INSTANTIATE_CHOLESKY)

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define REEL_INSTANTIATE_REDUCTIONS(T)                           \
  template void reduce_to_triangle(Block<T>, T*, std::int32_t*); \
  template Diagonals reduce_to_tridiagonal(Block<T>, T*);        \
  template Diagonals reduce_to_bidiagonal(Block<T>, T*, T*);
REEL_FOR_EACH_WIDE(REEL_INSTANTIATE_REDUCTIONS)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace reel::internal::cpu
