#pragma once

#include <optional>

#include "reel/core/tensor/tensor.h"

// Systems of linear equations. The last two axes of a tensor are matrices, and the others
// broadcast. A right-hand side `b` with one axis is a vector, and so is its solution.
namespace reel::linalg {

// For `solve` and `inv`.
struct SolveOptions {
  // Without this, a singular matrix is a kSingular error. With it, the result for such a matrix, or
  // one that is not finite, is NaN and passes no gradient, and this receives a bool for each
  // matrix: whether it failed.
  Tensor* status = nullptr;
};

// The x with `a x = b`, by elimination with partial pivoting.
Tensor solve(const Tensor& a, const Tensor& b, const SolveOptions& options = {});
Tensor inv(const Tensor& a, const SolveOptions& options = {});

// The part of a square matrix that holds its numbers. The rest is not read.
enum class Triangle : std::uint8_t { kLower, kUpper };

// For `solve_triangular`.
struct TriangularOptions {
  bool adjoint = false;        // Whether to solve with the conjugate transpose of the triangle.
  bool unit_diagonal = false;  // Whether the diagonal is taken as ones, and not read.
  Tensor* status = nullptr;    // As for `solve`.
};

// The x with `a x = b`, for a triangular `a`.
Tensor solve_triangular(const Tensor& a, const Tensor& b, Triangle triangle,
                        const TriangularOptions& options = {});

// For `cholesky` and `cholesky_solve`.
struct CholeskyOptions {
  bool upper = false;        // Whether the factor is the upper one.
  Tensor* status = nullptr;  // As for `solve`.
};

// The x with `a x = b`, where `factor` is `cholesky(a)`.
Tensor cholesky_solve(const Tensor& factor, const Tensor& b, const CholeskyOptions& options = {});

// For `pinv`, `lstsq` and `matrix_rank`.
struct RankOptions {
  // A singular value counts as 0 unless it is above the largest times this. The default is the
  // longer side of the matrix times the dtype's epsilon, and at most 1e-4.
  std::optional<double> rtol = {};
};

// The Moore-Penrose pseudo-inverse.
Tensor pinv(const Tensor& a, const RankOptions& options = {});

// How many singular values count, in i32. It is -1 for a matrix that is not finite.
Tensor matrix_rank(const Tensor& a, const RankOptions& options = {});

// What `lstsq` gives.
struct LeastSquares {
  Tensor solution;
  Tensor residuals;  // For each column of `b`, the squared length of `b - a x`.
  Tensor rank;
  Tensor singular_values;
};

// The shortest of the x that bring `a x` nearest to `b`.
LeastSquares lstsq(const Tensor& a, const Tensor& b, const RankOptions& options = {});

}  // namespace reel::linalg

namespace reel::internal {

enum class MatrixFault : std::uint8_t;

// `inv`, whose error is in the name of `fault`.
Tensor inverse_of(MatrixFault fault, const Tensor& a, Tensor* status = nullptr);

}  // namespace reel::internal
