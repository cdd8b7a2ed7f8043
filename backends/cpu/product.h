#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// What the routines that multiply matrices share. The builds of eigen_product.cc include nothing
// else of Reel's and call no function of this file, which keeps their instructions to themselves.
namespace reel::internal::cpu {

// One of the two strides is 1.
template <typename T>
struct Matrix {
  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  T& at(std::int64_t row, std::int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Matrix from(std::int64_t row, std::int64_t column) const {
    return {&at(row, column), row_stride, column_stride};
  }
};

// c = a b + addend, for a [rows, depth] and b [depth, columns], none of which is 0. Along a row the
// stride of `c` is 1, and that of `addend` is 1 too unless its data is null.
template <typename T>
struct Product {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<const T> addend;
  Matrix<T> c;

  // The product that makes a block of `c`, clipped to its edges.
  Product part(std::int64_t row, std::int64_t height, std::int64_t column,
               std::int64_t width) const {
    return {std::min(height, rows - row),
            std::min(width, columns - column),
            depth,
            a.from(row, 0),
            b.from(0, column),
            addend.data != nullptr ? addend.from(row, column) : addend,
            c.from(row, column)};
  }
};

template <typename T>
using ProductRoutine = void (*)(const Product<T>& product);

// Register tiles, for operands that fit the second-level cache.
template <typename T>
ProductRoutine<T> tiled_product();

// One row of `a` at a time, for when there are too few to pay for packing `b`. Where the rows of
// `b` are not dense, those of `a` must be.
template <typename T>
ProductRoutine<T> thin_product();

// Eigen's product, which adds a b to `c`, with packing buffers in `scratch`. Its blocking is fixed,
// because what Eigen would choose depends on the machine's caches, and changes the bits.
inline constexpr std::int64_t kEigenSide = 384;
inline constexpr std::int64_t kEigenDepth = 256;
inline constexpr std::int64_t kEigenScratchBytes = 2 * kEigenSide * kEigenDepth * sizeof(double);

namespace eigen_baseline {
template <typename T>
void accumulate(const Product<T>& product, std::byte* scratch);
}  // namespace eigen_baseline
namespace eigen_avx2 {
template <typename T>
void accumulate(const Product<T>& product, std::byte* scratch);
}  // namespace eigen_avx2
namespace eigen_avx512 {
template <typename T>
void accumulate(const Product<T>& product, std::byte* scratch);
}  // namespace eigen_avx512

}  // namespace reel::internal::cpu
