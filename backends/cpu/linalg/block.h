#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/workspace.h"

// Parts of matrices, of which the factorisations are written.
namespace reel::internal::cpu {

template <typename T>
using RealOf = decltype(std::real(T()));

// The f64 or complex128 number that holds a T.
template <typename T>
using WideOf = std::conditional_t<ComplexNumber<T>, std::complex<double>, double>;

template <typename T>
T conjugate(T x) {
  if constexpr (ComplexNumber<T>) return std::conj(x);
  return x;
}

// A view of a matrix. One of its two strides is 1.
template <typename T>
struct Block {
  T* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;
  bool is_conjugated = false;  // Whether its values are the conjugates of what is stored.

  T& at(std::int64_t i, std::int64_t j) const { return data[i * row_stride + j * column_stride]; }
  T operator()(std::int64_t i, std::int64_t j) const {
    return is_conjugated ? conjugate(at(i, j)) : at(i, j);
  }

  // From row `i` and column `j` on, up to the given size or else to the edges.
  Block part(std::int64_t i, std::int64_t j, std::int64_t height = INT64_MAX,
             std::int64_t width = INT64_MAX) const {
    return {data + i * row_stride + j * column_stride,
            std::min(height, rows - i),
            std::min(width, columns - j),
            row_stride,
            column_stride,
            is_conjugated};
  }
  Block transposed() const {
    return {data, columns, rows, column_stride, row_stride, is_conjugated};
  }
  Block adjoint() const { return {data, columns, rows, column_stride, row_stride, !is_conjugated}; }

  double size() const { return static_cast<double>(rows) * static_cast<double>(columns); }
};

// A matrix with memory of its own, and dense rows.
template <typename T>
struct OwnedBlock : private Workspace<T>, Block<T> {
  OwnedBlock(std::int64_t height, std::int64_t width)
      : Workspace<T>(height * width), Block<T>{Workspace<T>::data(), height, width, width} {}

  using Block<T>::data;
};

// Calls `visit(i, j)` for each element of [rows, columns], on any threads. It goes by square tiles,
// so that a transposed operand's cache lines are used up.
template <typename Visit>
void for_each_element(std::int64_t rows, std::int64_t columns, Visit visit) {
  constexpr std::int64_t kSide = 32;
  const Work work{divide_up(rows, kSide), 0.7 * static_cast<double>(rows * columns)};
  work.run([&](std::int64_t begin, std::int64_t end) {
    const Visit own = visit;
    for (std::int64_t top = begin * kSide; top < end * kSide; top += kSide) {
      const std::int64_t bottom = std::min(top + kSide, rows);
      for (std::int64_t left = 0; left < columns; left += kSide) {
        const std::int64_t right = std::min(left + kSide, columns);
        for (std::int64_t i = top; i < bottom; ++i) {
          for (std::int64_t j = left; j < right; ++j) own(i, j);
        }
      }
    }
  });
}

// Each element of `to` becomes `value(i, j)`.
template <typename T, typename Value>
void fill(Block<T> to, Value value) {
  for_each_element(to.rows, to.columns, [=](std::int64_t i, std::int64_t j) {
    to.at(i, j) = static_cast<T>(value(i, j));
  });
}

template <typename T>
void fill_identity(Block<T> to) {
  fill(to, [](std::int64_t i, std::int64_t j) { return T(i == j ? 1 : 0); });
}

template <typename T>
void fill_with(Block<T> to, T value) {
  fill(to, [=](std::int64_t, std::int64_t) { return value; });
}

// Copies between two blocks of one size, on any threads.
template <typename T>
void copy_block(Block<T> from, Block<T> to);

// c -= a b, on any threads, where the rows of `c` are dense. With `upper_only`, what lies below the
// diagonal of `c` may be left out.
template <typename T>
void subtract_product(Block<T> c, Block<T> a, Block<T> b, bool upper_only = false);

// y = a x, on the calling thread.
void multiply_vector(Block<double> a, const double* x, double* y);

// Writes the x with `a x = b` over `b`, whose rows are dense, for one triangle of `a`.
template <typename T>
void substitute(Block<T> a, Block<T> b, bool lower, bool unit_diagonal = false);

// Where a recursion cuts `size` in two: near the middle, at a multiple of 16.
inline std::int64_t split_of(std::int64_t size) { return divide_up(size, 32) * 16; }

// Applies a macro to each dtype of linear algebra, or to the two that are double precision.
#define REEL_FOR_EACH_WIDE(macro) macro(double) macro(std::complex<double>)
#define REEL_FOR_EACH_INEXACT(macro) \
  macro(float) macro(std::complex<float>) REEL_FOR_EACH_WIDE(macro)

}  // namespace reel::internal::cpu
