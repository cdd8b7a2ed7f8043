#pragma once

// Eigen, as the factorisations use it. Its blocking would otherwise follow the machine's caches,
// and change the bits. Under another name it cannot meet a user's Eigen, which has other settings.
#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_CPUID
#define EIGEN_NO_IO
#define Eigen ReelEigen

#include <Eigen/Core>

#include "reel/backends/cpu/linalg/block.h"
#include "reel/backends/cpu/linalg/vector_routines.h"

// Eigen is built for SSE2, so its f64 products go to Reel's, as it could send them to a BLAS.
namespace Eigen::internal {

namespace cpu = reel::internal::cpu;

template <int kOrder>
cpu::Block<double> block_at(const double* data, Index rows, Index columns, Index stride) {
  return {const_cast<double*>(data), rows, columns, kOrder == RowMajor ? stride : 1,
          kOrder == RowMajor ? 1 : stride};
}

template <int kLeft, bool kConjugateLeft, int kRight, bool kConjugateRight>
struct general_matrix_matrix_product<Index, double, kLeft, kConjugateLeft, double, kRight,
                                     kConjugateRight, ColMajor, 1> {
  using Traits = gebp_traits<double, double>;

  static void run(Index rows, Index columns, Index depth, const double* a, Index a_stride,
                  const double* b, Index b_stride, double* c, Index /*c_step*/, Index c_stride,
                  double factor, level3_blocking<double, double>& /*blocking*/,
                  GemmParallelInfo<Index>* /*threads*/ = nullptr) {
    const cpu::OwnedBlock<double> scaled(columns, depth);
    cpu::fill(scaled, [&](Index j, Index k) {
      return -factor * block_at<kRight>(b, depth, columns, b_stride)(k, j);
    });
    cpu::subtract_product<double>({c, columns, rows, c_stride}, scaled,
                                  block_at<kLeft>(a, rows, depth, a_stride).transposed());
  }
};

template <int kOrder>
struct ReelMatrixVectorProduct {
  template <typename Left, typename Right>
  static void run(Index rows, Index columns, const Left& a, const Right& x, double* y, Index y_step,
                  double factor) {
    const cpu::Workspace<double> scaled(columns + rows);
    double* const sums = scaled.data() + columns;
    for (Index j = 0; j < columns; ++j) scaled.data()[j] = factor * x(j, 0);
    cpu::multiply_vector(block_at<kOrder>(a.data(), rows, columns, a.stride()), scaled.data(),
                         sums);
    for (Index i = 0; i < rows; ++i) y[i * y_step] += sums[i];
  }
};

template <typename Left, bool kConjugateLeft, typename Right, bool kConjugateRight, int kVersion>
struct general_matrix_vector_product<Index, double, Left, ColMajor, kConjugateLeft, double, Right,
                                     kConjugateRight, kVersion>
    : ReelMatrixVectorProduct<ColMajor> {};

template <typename Left, bool kConjugateLeft, typename Right, bool kConjugateRight, int kVersion>
struct general_matrix_vector_product<Index, double, Left, RowMajor, kConjugateLeft, double, Right,
                                     kConjugateRight, kVersion>
    : ReelMatrixVectorProduct<RowMajor> {};

template <bool kConjugateLeft, bool kConjugateRight, int kVersion>
struct selfadjoint_matrix_vector_product<double, Index, ColMajor, Lower, kConjugateLeft,
                                         kConjugateRight, kVersion> {
  static void run(Index side, const double* a, Index stride, const double* x, double* y,
                  double factor) {
    cpu::WideRoutines::active().add_symmetric_product(block_at<RowMajor>(a, side, side, stride), x,
                                                      factor, y);
  }
};

template <typename U, typename V>
struct selfadjoint_rank2_update_selector<double, Index, U, V, Lower> {
  static void run(double* a, Index stride, const U& u, const V& v, double factor) {
    static_assert(U::InnerStrideAtCompileTime == 1 && V::InnerStrideAtCompileTime == 1);
    cpu::WideRoutines::active().add_outer_products(
        block_at<RowMajor>(a, u.size(), u.size(), stride), u.data(), v.data(), factor);
  }
};

}  // namespace Eigen::internal

namespace reel::internal::cpu {

template <typename T>
using EigenMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <typename T>
Block<T> block_of(const EigenMatrix<T>& matrix) {
  return {const_cast<T*>(matrix.data()), matrix.rows(), matrix.cols(), 1, matrix.rows()};
}

template <typename T>
EigenMatrix<T> eigen_copy(Block<T> block) {
  EigenMatrix<T> matrix(block.rows, block.columns);
  copy_block(block, block_of(matrix));
  return matrix;
}

}  // namespace reel::internal::cpu
