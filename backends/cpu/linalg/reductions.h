#pragma once

#include <vector>

#include "reel/backends/cpu/linalg/block.h"

// The steps of the factorisations that Eigen takes. It is slow to compile, so all but the first are
// for f64 and complex128 alone. Those take finite numbers that are near 1, and work in place. They
// leave the vectors of their reflections below the diagonal that they clear, as LAPACK does.
namespace reel::internal::cpu {

inline constexpr std::int64_t kSmallCholesky = 16;

// Writes the upper Cholesky factor over the upper triangle of a matrix of up to that side.
template <typename T>
bool factorize_small_cholesky(Block<T> a);

// To an upper triangle, with a weight for each reflection. With an `order`, columns are pivoted.
template <typename T>
void reduce_to_triangle(Block<T> a, T* weights, std::int32_t* order = nullptr);

// A real matrix with a main diagonal, and one beside it.
struct Diagonals {
  std::vector<double> main;
  std::vector<double> beside;
};

// Of a Hermitian matrix, to a symmetric one with three diagonals.
template <typename T>
Diagonals reduce_to_tridiagonal(Block<T> a, T* weights);

// Of a matrix that is not wide, to an upper one with two diagonals. The conjugated vectors of the
// reflections on the right are left in the rows.
template <typename T>
Diagonals reduce_to_bidiagonal(Block<T> a, T* left_weights, T* right_weights);

// The eigenvalues of any square matrix, and unless `vectors` is null the eigenvectors as its
// columns. Gives whether the iteration ended.
template <typename T>
bool find_eigenpairs(Block<T> a, std::complex<double>* values,
                     const Block<std::complex<double>>* vectors);

}  // namespace reel::internal::cpu
