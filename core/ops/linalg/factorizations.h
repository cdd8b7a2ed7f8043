#pragma once

#include "reel/core/ops/linalg/solving.h"
#include "reel/core/tensor/tensor.h"

// Factorisations of the matrices in the last two axes of a tensor. Those for Hermitian matrices,
// which when real are the symmetric ones, take the mean of `a` and its conjugate transpose.
//
// Each eigenvector, and each left singular vector, has length 1. The first of its elements that has
// at least 0.9 of the largest magnitude is real and positive.
namespace reel::linalg {

// The lower triangular `l`, with a positive diagonal, whose product with its conjugate transpose is
// `a`. A matrix that is not positive definite is a kSingular error.
Tensor cholesky(const Tensor& a, const CholeskyOptions& options = {});

// For `lu`.
struct LuOptions {
  // With this, columns are pivoted as well as rows, and it receives their order in i32. The factors
  // are then those of the columns of `a` in that order.
  Tensor* column_order = nullptr;
};

// `a = p l u`, for a permutation matrix, a lower triangle with ones on its diagonal, and an upper
// one.
struct Lu {
  Tensor p;
  Tensor l;
  Tensor u;
};
Lu lu(const Tensor& a, const LuOptions& options = {});

// For `qr`.
struct QrOptions {
  bool complete = false;           // Whether `q` is square, even for a tall matrix.
  Tensor* column_order = nullptr;  // As for `lu`. The diagonal of `r` then falls in magnitude.
};

// `a = q r`, for orthonormal columns and an upper triangle. The signs are those of LAPACK.
struct Qr {
  Tensor q;
  Tensor r;
};
Qr qr(const Tensor& a, const QrOptions& options = {});

// For `svd`.
struct SvdOptions {
  bool full_matrices = false;  // Whether `u` and `vh` are square.
};

// `a = u diag(s) vh`, with the singular values in descending order.
struct Svd {
  Tensor u;
  Tensor s;
  Tensor vh;
};
Svd svd(const Tensor& a, const SvdOptions& options = {});
Tensor svdvals(const Tensor& a);

// Eigenvalues in ascending order, and an eigenvector for each in the columns of a matrix.
struct Eigenpairs {
  Tensor eigenvalues;
  Tensor eigenvectors;
};

// Of Hermitian matrices, whose eigenvalues are real.
Eigenpairs eigh(const Tensor& a);
Tensor eigvalsh(const Tensor& a);

// Of any square matrices, on the CPU only. The results are complex, in the order of the real parts
// and then of the imaginary ones.
Eigenpairs eig(const Tensor& a);
Tensor eigvals(const Tensor& a);

}  // namespace reel::linalg
