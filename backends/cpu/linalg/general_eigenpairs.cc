// The eigenvalues of a matrix that need not be Hermitian.

#include <cmath>

#include "reel/backends/cpu/linalg/eigen.h"
#include "reel/backends/cpu/linalg/reductions.h"

// This has to follow the settings.
#include <Eigen/Eigenvalues>

namespace reel::internal::cpu {
namespace {

// Scales each column, and its row the other way, until the two are about as long. The eigenvalues
// stay, and their errors follow the smaller norm. Gives the scales, which are powers of two.
template <typename T>
Eigen::VectorXd balance(EigenMatrix<T>& a) {
  constexpr int kMostPasses = 20;
  Eigen::VectorXd scales = Eigen::VectorXd::Ones(a.rows());
  bool has_changed = true;
  for (int pass = 0; pass < kMostPasses && std::exchange(has_changed, false); ++pass) {
    for (Eigen::Index i = 0; i < a.rows(); ++i) {
      const double column = a.col(i).norm();
      const double row = a.row(i).norm();
      if (column == 0 || row == 0) continue;
      const double factor = std::ldexp(1, (std::ilogb(row) - std::ilogb(column)) / 2);
      if (column * factor + row / factor > 0.95 * (column + row)) continue;
      a.col(i) *= factor;
      a.row(i) /= factor;
      scales[i] *= factor;
      has_changed = true;
    }
  }
  return scales;
}

}  // namespace

template <typename T>
bool find_eigenpairs(Block<T> a, std::complex<double>* values,
                     const Block<std::complex<double>>* vectors) {
  using Solver = std::conditional_t<ComplexNumber<T>, Eigen::ComplexEigenSolver<EigenMatrix<T>>,
                                    Eigen::EigenSolver<EigenMatrix<T>>>;
  EigenMatrix<T> matrix = eigen_copy(a);
  const Eigen::VectorXd scales = balance(matrix);
  const Solver solver(matrix, vectors != nullptr);
  if (solver.info() != Eigen::Success) return false;
  std::ranges::copy(solver.eigenvalues(), values);
  if (vectors == nullptr) return true;
  Eigen::MatrixXcd found = scales.asDiagonal() * solver.eigenvectors();
  found.colwise().normalize();
  copy_block(block_of(found), *vectors);
  return true;
}

#define REEL_INSTANTIATE_EIGENPAIRS(T)                           \
  template bool find_eigenpairs(Block<T>, std::complex<double>*, \
                                const Block<std::complex<double>>*);
REEL_FOR_EACH_WIDE(REEL_INSTANTIATE_EIGENPAIRS)

}  // namespace reel::internal::cpu
