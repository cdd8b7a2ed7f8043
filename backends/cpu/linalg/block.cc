#include "reel/backends/cpu/linalg/block.h"

#include "reel/backends/cpu/linalg/vector_routines.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"

namespace reel::internal::cpu {
namespace {

// Rough nanoseconds for a multiplication and an addition.
template <typename T>
constexpr double kTermTime = 0.003 * sizeof(T) * (ComplexNumber<T> ? 2 : 1);

template <typename T>
Matrix<T> matrix_in(Block<T> block) {
  return {block.data, block.row_stride, block.column_stride};
}

// The tiles only add, so each panel of `b` is negated once it is packed.
template <typename T>
void subtract_serially(Block<T> c, Block<T> a, Block<T> b) {
  constexpr std::int64_t kDepth = 256;
  const Packer<T> packer = Packer<T>::for_active_isa();
  T* const panels = as<T>(thread_panels());
  for (std::int64_t k = 0; k < a.columns; k += kDepth) {
    const std::int64_t depth = std::min(a.columns - k, kDepth);
    packer.pack(matrix_in(b.part(k, 0)).constant(), depth, c.columns, panels);
    VectorRoutines<T>::active().negate(panels, packer.size(depth, c.columns));
    vector_product<T>()({c.rows, c.columns, depth, matrix_in(a.part(0, k)).constant(),
                         packer.packed(panels, depth), matrix_in(c).constant(), matrix_in(c),
                         /*is_packed=*/true});
  }
}

template <std::floating_point T>
void subtract_tiles(Block<T> c, Block<T> a, Block<T> b, bool upper_only) {
  constexpr std::int64_t kWidth = 512 / sizeof(T);
  const std::int64_t across = divide_up(c.columns, kWidth);
  const std::int64_t height = across >= 4 ? 240 : 96;
  const Work work{divide_up(c.rows, height) * across,
                  kTermTime<T> * c.size() * static_cast<double>(a.columns)};
  work.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t unit = begin; unit < end; ++unit) {
      const std::int64_t top = unit / across * height;
      const std::int64_t left = unit % across * kWidth;
      const std::int64_t rows = upper_only ? std::min(height, left + kWidth - top) : height;
      if (rows > 0)
        subtract_serially(c.part(top, left, rows, kWidth), a.part(top, 0), b.part(0, left));
    }
  });
}

template <typename T>
Block<T> parts_of(Block<std::complex<T>> block) {
  return {reinterpret_cast<T*>(block.data), block.rows, 2 * block.columns, 2 * block.row_stride};
}

// A complex product is a real one, if each element of `b` becomes the matrix that multiplies by it.
template <typename T>
void subtract_tiles(Block<std::complex<T>> c, Block<std::complex<T>> a, Block<std::complex<T>> b,
                    bool /*upper_only*/) {
  const OwnedBlock<std::complex<T>> left(a.rows, a.columns);
  const OwnedBlock<std::complex<T>> right(2 * b.rows, b.columns);
  copy_block(a, left);
  fill(right, [=](std::int64_t i, std::int64_t j) {
    const std::complex<T> z = b(i / 2, j);
    return i % 2 == 0 ? z : std::complex<T>(-z.imag(), z.real());
  });
  subtract_tiles(parts_of(c), parts_of<T>(left), parts_of<T>(right), /*upper_only=*/false);
}

template <typename T>
void substitute_lower(Block<T> a, Block<T> b, bool unit_diagonal) {
  if constexpr (std::floating_point<T>) {
    VectorRoutines<T>::active().substitute(a, b, unit_diagonal);
  } else {
    for (std::int64_t i = 0; i < a.rows; ++i) {
      for (std::int64_t j = 0; j < b.columns; ++j) {
        T rest = b.at(i, j);
        for (std::int64_t k = 0; k < i; ++k) rest -= a(i, k) * b.at(k, j);
        b.at(i, j) = unit_diagonal ? rest : rest / a(i, i);
      }
    }
  }
}

// Halving leaves nearly all the work to products.
template <typename T>
void substitute_by_halves(Block<T> a, Block<T> b, bool lower, bool unit_diagonal) {
  if (a.rows <= (ComplexNumber<T> ? 16 : 32)) {
    if (lower) return substitute_lower(a, b, unit_diagonal);
    // Read from its far corner, an upper triangle is a lower one.
    const std::int64_t last = a.rows - 1;
    return substitute_lower<T>(
        {&a.at(last, last), a.rows, a.rows, -a.row_stride, -a.column_stride, a.is_conjugated},
        {&b.at(last, 0), b.rows, b.columns, -b.row_stride}, unit_diagonal);
  }
  const std::int64_t half = split_of(a.rows);
  const std::int64_t first = lower ? 0 : half;
  const std::int64_t second = lower ? half : 0;
  const Block<T> known = b.part(first, 0, lower ? half : a.rows);
  const Block<T> rest = b.part(second, 0, lower ? a.rows : half);
  substitute_by_halves(a.part(first, first, known.rows, known.rows), known, lower, unit_diagonal);
  subtract_product(rest, a.part(second, first, rest.rows, known.rows), known);
  substitute_by_halves(a.part(second, second, rest.rows, rest.rows), rest, lower, unit_diagonal);
}

}  // namespace

template <typename T>
void copy_block(Block<T> from, Block<T> to) {
  if (to.column_stride != 1) return copy_block(from.transposed(), to.transposed());
  if constexpr (ComplexNumber<T>) {
    fill(to, from);
  } else {
    constexpr std::int64_t kRows = 32;
    const Work work{divide_up(to.rows, kRows), 0.3 * to.size()};
    work.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t top = begin * kRows; top < end * kRows; top += kRows) {
        const std::int64_t rows = std::min(to.rows - top, kRows);
        if (from.column_stride != 1) {
          VectorRoutines<T>::active().transpose(&from.at(top, 0), from.column_stride, to.columns,
                                                rows, &to.at(top, 0), to.row_stride);
        }
        for (std::int64_t i = top; from.column_stride == 1 && i < top + rows; ++i)
          std::copy_n(&from.at(i, 0), to.columns, &to.at(i, 0));
      }
    });
  }
}

template <typename T>
void subtract_product(Block<T> c, Block<T> a, Block<T> b, bool upper_only) {
  if (c.size() > 0) subtract_tiles(c, a, b, upper_only);
}

void multiply_vector(Block<double> a, const double* x, double* y) {
  vector_product<double>()(
      {1, a.rows, a.columns, {x, 1, 1}, matrix_in(a.transposed()).constant(), {}, {y, 1, 1}});
}

// Each thread takes some columns all the way. Where there are too few, the products spread instead.
template <typename T>
void substitute(Block<T> a, Block<T> b, bool lower, bool unit_diagonal) {
  constexpr std::int64_t kWidth = 512 / sizeof(RealOf<T>);
  if (b.size() == 0) return;
  const Work work{divide_up(b.columns, kWidth),
                  kTermTime<T> * a.size() * static_cast<double>(b.columns)};
  work.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t unit = begin; unit < end; ++unit)
      substitute_by_halves(a, b.part(0, unit * kWidth, b.rows, kWidth), lower, unit_diagonal);
  });
}

#define REEL_INSTANTIATE_BLOCKS(T)                                    \
  template void copy_block(Block<T>, Block<T>);                       \
  template void subtract_product(Block<T>, Block<T>, Block<T>, bool); \
  template void substitute(Block<T>, Block<T>, bool, bool);
REEL_FOR_EACH_INEXACT(REEL_INSTANTIATE_BLOCKS)

}  // namespace reel::internal::cpu
