#pragma once

// Eigen, as the factorisations use it. Its blocking would otherwise follow the machine's caches,
// and change the bits. Under another name it cannot meet a user's Eigen, which has other settings.
#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_CPUID
#define EIGEN_NO_IO
#define Eigen ReelEigen

#include <Eigen/Core>

#include "reel/backends/cpu/linalg/block.h"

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
