// The eigenvalues of a matrix that need not be Hermitian.

#include <cmath>
#include <limits>

#include "reel/backends/cpu/linalg/eigen.h"
#include "reel/backends/cpu/linalg/reductions.h"

// This has to follow the settings.
#include <Eigen/Eigenvalues>

namespace reel::internal::cpu {
namespace {

template <typename T>
double epsilon_times_norm(const EigenMatrix<T>& a) {
  return std::numeric_limits<double>::epsilon() * a.norm();
}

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

// Both return whether the iteration ended. The vectors have any length.
bool solve_eigenproblem(const Eigen::MatrixXd& a, Eigen::VectorXcd& values,
                        Eigen::MatrixXcd* vectors) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(a, vectors != nullptr);
  if (solver.info() != Eigen::Success) return false;
  values = solver.eigenvalues();
  if (vectors != nullptr) *vectors = solver.eigenvectors();
  return true;
}

// Eigen's own substitution for complex vectors overflows where several eigenvalues are equal.
bool solve_eigenproblem(const Eigen::MatrixXcd& a, Eigen::VectorXcd& values,
                        Eigen::MatrixXcd* vectors) {
  constexpr double kLeastGap = 1e-150;
  const Eigen::ComplexSchur<Eigen::MatrixXcd> form(a, vectors != nullptr);
  if (form.info() != Eigen::Success) return false;
  const Eigen::MatrixXcd& t = form.matrixT();
  values = t.diagonal();
  if (vectors == nullptr) return true;
  const double rounding = std::max(epsilon_times_norm(t), kLeastGap);
  Eigen::MatrixXcd x = Eigen::MatrixXcd::Identity(t.rows(), t.rows());
  for (Eigen::Index k = 0; k < t.rows(); ++k) {
    x.col(k).head(k) = t.col(k).head(k);
    for (Eigen::Index i = k; i-- > 0;) {
      const std::complex<double> gap = values[k] - values[i];
      x(i, k) /= std::abs(gap) < kLeastGap ? rounding : gap;
      if (const double size = std::abs(x(i, k)); size > 1) x.col(k) *= 1 / size;
      x.col(k).head(i) += x(i, k) * t.col(i).head(i);
    }
  }
  vectors->noalias() = form.matrixU() * x;
  return true;
}

}  // namespace

template <typename T>
bool find_eigenpairs(Block<T> a, std::complex<double>* values,
                     const Block<std::complex<double>>* vectors) {
  const EigenMatrix<T> given = eigen_copy(a);
  EigenMatrix<T> balanced = given;
  const Eigen::VectorXd scales = balance(balanced);
  Eigen::VectorXcd found;
  Eigen::MatrixXcd columns;
  if (!solve_eigenproblem(balanced, found, vectors != nullptr ? &columns : nullptr)) return false;
  if (vectors != nullptr) {
    columns = scales.asDiagonal() * columns;
    columns.colwise().normalize();
    // Undoing the scales can magnify a vector's error past its size, and then they do harm.
    const auto residual = [&] {
      const Eigen::MatrixXcd product = Eigen::MatrixXcd(given) * columns;
      return (product - columns * found.asDiagonal()).norm();
    };
    if (!scales.isOnes() &&
        !(residual() <= 100 * static_cast<double>(a.rows) * epsilon_times_norm(given))) {
      if (!solve_eigenproblem(given, found, &columns)) return false;
      columns.colwise().normalize();
    }
    copy_block(block_of(columns), *vectors);
  }
  std::ranges::copy(found, values);
  return true;
}

#define REEL_INSTANTIATE_EIGENPAIRS(T)                           \
  template bool find_eigenpairs(Block<T>, std::complex<double>*, \
                                const Block<std::complex<double>>*);
REEL_FOR_EACH_WIDE(REEL_INSTANTIATE_EIGENPAIRS)

}  // namespace reel::internal::cpu
