#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// What the routines that multiply matrices share.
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
  Matrix transposed() const { return {data, column_stride, row_stride}; }
  Matrix<const T> constant() const { return {data, row_stride, column_stride}; }
  Matrix from(std::int64_t row, std::int64_t column) const {
    return {&at(row, column), row_stride, column_stride};
  }
};

// c = a b + addend, for a [rows, depth] and b [depth, columns], none of which is 0. Along a row the
// stride of `c` is 1, and that of `addend` is 1 too unless its data is null. For `vector_product`
// it may be `c` itself. `b` may be stored as a half type.
template <typename T, typename Stored = T>
struct Product {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Matrix<const T> a;
  Matrix<const Stored> b;
  Matrix<const T> addend;
  Matrix<T> c;
  bool is_packed = false;  // Whether `b` is what `Packer::packed` gave.

  // The product that makes a block of `c`, clipped to its edges.
  Product part(std::int64_t row, std::int64_t height, std::int64_t column,
               std::int64_t width) const {
    return {std::min(height, rows - row),
            std::min(width, columns - column),
            depth,
            a.from(row, 0),
            b.from(0, column),
            addend.data != nullptr ? addend.from(row, column) : addend,
            c.from(row, column),
            is_packed};
  }
};

template <typename T, typename Stored = T>
using ProductRoutine = void (*)(const Product<T, Stored>& product);

// Register tiles against packed panels of `b`, or where `is_thin` a row at a time.
template <typename T, typename Stored = T>
ProductRoutine<T, Stored> vector_product();

// Packs the `b` of a `vector_product` ahead of time, for one that is used again and again.
template <typename T>
struct Packer {
  static Packer for_active_isa();

  // How many elements a packed matrix takes.
  std::int64_t size(std::int64_t depth, std::int64_t columns) const {
    return (columns + width - 1) / width * width * depth;
  }
  // A packed matrix. A part of it may start at any row, and at any multiple of `width` columns.
  Matrix<const T> packed(const T* panels, std::int64_t depth) const {
    return {panels, width, depth};
  }

  std::int64_t width;  // Of a panel.
  void (*pack)(Matrix<const T> b, std::int64_t depth, std::int64_t columns, T* panels);
};

inline constexpr std::int64_t kMostThinRows = 2;

// Whether `a` has too few rows to pay for packing `b`, and one of the two has dense rows.
template <typename T, typename Stored>
bool is_thin(const Product<T, Stored>& p) {
  return p.rows <= kMostThinRows && !p.is_packed &&
         (p.b.column_stride == 1 || p.a.column_stride == 1);
}

inline constexpr std::int64_t kMostPartialSums = 16;

// Adds to the `count` elements of `sums` each of `parts` such runs in `partials`, on any threads.
template <typename T>
void add_partial_sums(T* sums, const T* partials, std::int64_t count, std::int64_t parts);

// Eigen's product, which adds a b to a block of `c` with sides up to kEigenSide.
inline constexpr std::int64_t kEigenSide = 384;
template <typename T>
void eigen_accumulate(const Product<T>& product);

}  // namespace reel::internal::cpu
