// Both factorisations halve the matrix until a few columns are left, so that nearly all their work
// is in products and triangular solves, which spread over the threads.

#include "reel/backends/cpu/linalg/elimination.h"

#include <cmath>
#include <numeric>

#include "reel/backends/cpu/linalg/reductions.h"
#include "reel/backends/cpu/linalg/vector_routines.h"

namespace reel::internal::cpu {
namespace {

template <typename T>
RealOf<T> pivot_size(T x) {
  return std::abs(std::real(x)) + std::abs(std::imag(x));
}

// NaN is the largest, so that it spreads and is not taken for a column of zeros.
template <typename T>
bool is_better_pivot(T x, T best) {
  return pivot_size(x) > pivot_size(best) || std::isnan(pivot_size(x));
}

template <typename T>
std::int64_t find_pivot(const T* column, std::int64_t count) {
  if constexpr (std::floating_point<T>) {
    return VectorRoutines<T>::active().find_largest(column, count);
  } else {
    std::int64_t best = 0;
    for (std::int64_t i = 1; i < count; ++i)
      best = is_better_pivot(column[i], column[best]) ? i : best;
    return best;
  }
}

// Clears the first column of `a` below its pivot, and leaves the factors there. Columns are dense.
template <typename T>
void clear_column(Block<T> a) {
  const std::int64_t count = a.rows - 1;
  T* factors = a.data + 1;
  if (a.data[0] == T{0}) return;
  if constexpr (std::floating_point<T>) {
    const VectorRoutines<T>& routines = VectorRoutines<T>::active();
    routines.divide(factors, count, a.data[0]);
    for (std::int64_t j = 1; j < a.columns; ++j)
      routines.subtract_multiple(&a.at(0, j) + 1, a.at(0, j), factors, count);
  } else {
    for (std::int64_t i = 0; i < count; ++i) factors[i] /= a.data[0];
    for (std::int64_t j = 1; j < a.columns; ++j) {
      for (std::int64_t i = 0; i < count; ++i) a.at(i + 1, j) -= a.at(0, j) * factors[i];
    }
  }
}

template <typename T>
void swap_rows(Block<T> a, std::int64_t i, std::int64_t k) {
  for (std::int64_t j = 0; i != k && j < a.columns; ++j) std::swap(a.at(i, j), a.at(k, j));
}

template <typename T>
class Elimination {
 public:
  Elimination(Block<T> a, std::int32_t* rows, std::int32_t* columns)
      : a_(a), rows_(rows), columns_(columns), swaps_(a.rows) {
    std::iota(rows, rows + a.rows, 0);
    std::iota(columns, columns + a.columns, 0);
  }

  // Factorises `count` columns from `first` on, and touches no others.
  void by_halves(std::int64_t first, std::int64_t count) {
    const std::int64_t pivots = std::min(count, a_.rows - first);
    if (count <= 16) return by_columns(first, count, /*full_pivoting=*/false);
    const std::int64_t half = std::min(split_of(count), pivots);
    const std::int64_t middle = first + half;
    by_halves(first, half);
    const Block<T> right = a_.part(0, middle, a_.rows, count - half);
    repeat_swaps(right, first, middle);
    const Block<T> top = right.part(first, 0, half);
    substitute(a_.part(first, first, half, half), top, /*lower=*/true, /*unit_diagonal=*/true);
    if (half == pivots) return;
    subtract_product(right.part(middle, 0), a_.part(middle, first, a_.rows, half), top);
    by_halves(middle, count - half);
    repeat_swaps(a_.part(0, first, a_.rows, half), middle, first + pivots);
  }

  // The same a column at a time, in a copy whose columns are dense.
  void by_columns(std::int64_t first, std::int64_t count, bool full_pivoting) {
    const Block<T> given = a_.part(first, first, a_.rows, count);
    const OwnedBlock<T> copy(count, given.rows);
    const Block<T> panel = copy.transposed();
    copy_block(given, panel);
    for (std::int64_t k = 0; k < std::min(count, panel.rows); ++k) {
      std::int64_t row = k;
      std::int64_t column = k;
      for (std::int64_t j = k; j < (full_pivoting ? count : k + 1); ++j) {
        const std::int64_t i = k + find_pivot(&panel.at(k, j), panel.rows - k);
        if (is_better_pivot(panel.at(i, j), panel.at(row, column)))
          std::tie(row, column) = std::pair(i, j);
      }
      swap_rows(panel, k, row);
      swap_rows(panel.transposed(), k, column);
      std::swap(rows_[first + k], rows_[first + row]);
      std::swap(columns_[first + k], columns_[first + column]);
      swaps_.data()[first + k] = first + row;
      if ((row != k) != (column != k)) sign = -sign;
      clear_column(panel.part(k, k));
    }
    copy_block(panel, given);
  }

  std::int32_t sign = 1;

 private:
  // Swaps rows of other columns as the pivots from `begin` up to `end` did.
  void repeat_swaps(Block<T> other, std::int64_t begin, std::int64_t end) const {
    constexpr std::int64_t kWidth = 64;
    const Work work{divide_up(other.columns, kWidth),
                    0.6 * static_cast<double>(other.columns * (end - begin))};
    work.run([&](std::int64_t from, std::int64_t to) {
      const Block<T> part = other.part(0, from * kWidth, other.rows, (to - from) * kWidth);
      for (std::int64_t k = begin; k < end; ++k) {
        if (swaps_.data()[k] != k)
          std::swap_ranges(&part.at(k, 0), &part.at(k, 0) + part.columns,
                           &part.at(swaps_.data()[k], 0));
      }
    });
  }

  Block<T> a_;
  std::int32_t* rows_;
  std::int32_t* columns_;
  Workspace<std::int64_t> swaps_;
};

// Writes the upper factor over the upper triangle. What lies below it is left with any values.
template <typename T>
bool cholesky_by_halves(Block<T> a) {
  if (a.rows <= kSmallCholesky) return factorize_small_cholesky(a);
  const std::int64_t half = split_of(a.rows);
  const Block<T> corner = a.part(0, 0, half, half);
  const Block<T> right = a.part(0, half, half);
  if (!cholesky_by_halves(corner)) return false;
  substitute(corner.adjoint(), right, /*lower=*/true);
  subtract_product(a.part(half, half), right.adjoint(), right, /*upper_only=*/true);
  return cholesky_by_halves(a.part(half, half));
}

// Calls `visit(top, height)` for bands of the rows of a triangle, on any threads.
template <typename Visit>
void for_each_band(std::int64_t side, Visit visit) {
  constexpr std::int64_t kHeight = 32;
  const Work work{divide_up(side, kHeight), 0.4 * static_cast<double>(side * side)};
  work.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t top = begin * kHeight; top < end * kHeight; top += kHeight)
      visit(top, std::min(kHeight, side - top));
  });
}

}  // namespace

template <typename T>
std::int32_t factorize_lu(Block<T> a, bool full_pivoting, std::int32_t* rows,
                          std::int32_t* columns) {
  Elimination<T> elimination(a, rows, columns);
  if (a.size() == 0) return 1;
  full_pivoting ? elimination.by_columns(0, a.columns, true) : elimination.by_halves(0, a.columns);
  return elimination.sign;
}

// The upper factor is found, since a solve for its rows runs along vectors, and is then mirrored.
template <typename T>
bool factorize_cholesky(Block<T> a, Block<T> lower) {
  const std::int64_t side = a.rows;
  for_each_band(side, [&](std::int64_t top, std::int64_t height) {
    const Block<T> band = lower.part(top, top, height);
    copy_block(a.adjoint().part(top, top, height), band);
    for (std::int64_t i = top; i < top + height; ++i) {
      T* row = &lower.at(i, 0);
      for (std::int64_t j = top; j < side; ++j)
        row[j] = RealOf<T>(0.5) * row[j] + RealOf<T>(0.5) * a.at(i, j);
    }
  });
  if (side > 0 && !cholesky_by_halves(lower)) return false;
  for_each_band(side, [&](std::int64_t top, std::int64_t height) {
    const std::int64_t next = top + height;
    if (next < side)
      copy_block(lower.part(top, next, height).adjoint(), lower.part(next, top, side, height));
    for (std::int64_t i = top; i < next; ++i) {
      for (std::int64_t j = i + 1; j < next; ++j) lower.at(j, i) = conjugate(lower.at(i, j));
      std::fill_n(&lower.at(i, i) + 1, side - i - 1, T{0});
    }
  });
  return true;
}

#define REEL_INSTANTIATE_ELIMINATION(T)                                             \
  template std::int32_t factorize_lu(Block<T>, bool, std::int32_t*, std::int32_t*); \
  template bool factorize_cholesky(Block<T>, Block<T>);
REEL_FOR_EACH_INEXACT(REEL_INSTANTIATE_ELIMINATION)

}  // namespace reel::internal::cpu
