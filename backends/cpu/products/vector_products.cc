// Products in register tiles, and of thin matrices a row at a time.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/tensor/shape.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/products/vector_products.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// A tile of sums fills up to three quarters of the registers, and the rest hold its operands.
constexpr int kTileRows = HWY_NATIVE_FMA ? 6 : 4;
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
template <typename T>
constexpr std::int64_t kPanelWidth = kTileVectors * kLanes<T>;

// A panel is some rows of `b`, one tile wide. Those that are packed together stay in the
// second-level cache, and each band of `a` passes over them all.
constexpr std::int64_t kPanelDepth = 256;
template <typename T>
constexpr std::int64_t kPackedWidth = kPanelBytes / (kPanelDepth * sizeof(T));

// The rows of `a` that are packed together: whole bands, and three whole cache lines.
template <typename T>
constexpr std::int64_t kPackedRows = 192 / sizeof(T);
constexpr std::size_t kFirstLevelBytes = 32 << 10;

// How many rows ahead of their use the operands are asked for.
constexpr int kLookAhead = 2 * kTileRows;

// The address need not be valid.
template <typename T>
HWY_INLINE void prefetch(const T* base, std::int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
                         reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(T)),
                     /*rw=*/0, /*locality=*/2);
}

// Calls `body(i)` for each i below kCount, unrolled, so that arrays of vectors stay in registers.
template <int kCount, typename Body>
HWY_INLINE void unrolled(Body body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

// A vector whose 16-byte blocks come from rows that are one block's worth of lanes apart.
template <typename D>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const hn::TFromD<D>* from, std::int64_t stride) {
  if constexpr (D().MaxBytes() == 16) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, from + hn::MaxLanes(half) * stride, stride),
                       load_blocks(half, from, stride));
  }
}

// Transposes 16 bytes from each of a vector's worth of rows into rows of a panel.
template <typename T>
HWY_INLINE void transpose_strip(const T* from, std::int64_t stride, T* panel) {
  const Tag<T> tag;
  const auto load = [&](int i) REEL_LAMBDA { return load_blocks(tag, from + i * stride, stride); };
  const auto store_pair = [&](Vec<T> a, Vec<T> b, int i) REEL_LAMBDA {
    hn::Store(hn::InterleaveLower(tag, a, b), tag, panel + i * kPanelWidth<T>);
    hn::Store(hn::InterleaveUpper(tag, a, b), tag, panel + (i + 1) * kPanelWidth<T>);
  };
  if constexpr (sizeof(T) == 8) {
    store_pair(load(0), load(1), 0);
  } else {
    const std::array v = {load(0), load(1), load(2), load(3)};
    store_pair(hn::InterleaveLower(tag, v[0], v[2]), hn::InterleaveLower(tag, v[1], v[3]), 0);
    store_pair(hn::InterleaveUpper(tag, v[0], v[2]), hn::InterleaveUpper(tag, v[1], v[3]), 2);
  }
}

// `pack`, where the rows of `b` are dense. A few rows go to each panel in turn, since one row's
// places in all the panels would compete for one set of the cache.
template <typename T>
void pack_rows(Matrix<const T> b, std::int64_t depth, std::int64_t width, T* panels) {
  constexpr std::int64_t kAtOnce = 8;
  for (std::int64_t first = 0; first < depth; first += kAtOnce) {
    const std::int64_t count = std::min(depth - first, kAtOnce);
    for (std::int64_t column = 0; column < width; column += kPanelWidth<T>) {
      const auto copy = [&](std::int64_t columns) REEL_LAMBDA {
        const T* from = &b.at(first, column);
        T* to = panels + column * depth + first * kPanelWidth<T>;
        for (std::int64_t k = 0; k < count; ++k, from += b.row_stride, to += kPanelWidth<T>) {
          for (std::size_t line = 0; line < kPanelWidth<T>; line += kCacheLine / sizeof(T))
            prefetch(from, kAtOnce * b.row_stride + line);
          for_each_vector<T>(
              columns, [&](auto at) REEL_LAMBDA { hn::Store(at(from), Tag<T>(), to + at.start); });
        }
      };
      // With a constant width, the loop over a row unrolls.
      width - column >= kPanelWidth<T> ? copy(kPanelWidth<T>) : copy(width - column);
    }
  }
}

// Copies [depth, width] of `b` into panels, with zeros up to the end of the last vector.
template <typename T>
void pack(Matrix<const T> b, std::int64_t depth, std::int64_t width, T* panels) {
  const Tag<T> tag;
  const auto place = [&](std::int64_t k, std::uint64_t column) REEL_LAMBDA {
    return panels + (column / kPanelWidth<T> * depth + k) * kPanelWidth<T> +
           column % kPanelWidth<T>;
  };
  if (b.column_stride == 1) return pack_rows(b, depth, width, panels);
  constexpr std::int64_t kStrip = 16 / sizeof(T);
  for (std::int64_t column = 0; column < width; column += kLanes<T>) {
    const std::int64_t lanes = std::min(width - column, kLanes<T>);
    std::int64_t k = 0;
    for (; lanes == kLanes<T> && k + kStrip <= depth; k += kStrip) {
      transpose_strip(&b.at(k, column), b.column_stride, place(k, column));
    }
    for (; k < depth; ++k) {
      T* to = place(k, column);
      hn::Store(hn::Zero(tag), tag, to);
      for (std::int64_t i = 0; i < lanes; ++i) to[i] = b.at(k, column + i);
    }
  }
}

// Stores `sums`, plus the addend, as `count` rows of the product from `row` on.
template <typename T>
HWY_NOINLINE void store_rows(const Product<T>& p, std::int64_t row, std::int64_t count,
                             Matrix<const T> sums) {
  for (std::int64_t r = 0; r < count; ++r) {
    const T* from = &sums.at(r, 0);
    const T* addend = p.addend.data != nullptr ? &p.addend.at(row + r, 0) : nullptr;
    T* to = &p.c.at(row + r, 0);
    for_each_vector<T>(p.columns, [&](auto at) REEL_LAMBDA {
      at.store(addend != nullptr ? at(from) + at(addend) : at(from), to);
    });
  }
}

// kRows rows of a product, from `row` on: their band of `a` against a panel of all the columns.
template <typename T, int kRows, int kVectors>
void multiply_tile(const Product<T>& p, std::int64_t row, const Matrix<const T>& band,
                   const T* panel) {
  const Tag<T> tag;
  std::array<Vec<T>, kRows * kVectors> sums;
  unrolled<kRows * kVectors>([&](int i) REEL_LAMBDA { sums[i] = hn::Zero(tag); });

  const Matrix<T> c = p.c.from(row, 0);
  unrolled<kRows * kVectors>([&](int i) REEL_LAMBDA {
    prefetch(c.data, i / kVectors * c.row_stride + i % kVectors * kLanes<T>);
  });

  const T* a = band.data;
  const std::int64_t row_stride = band.row_stride;
  const std::int64_t step = band.column_stride;
  const std::int64_t depth = p.depth;
#pragma GCC unroll 2
  for (std::int64_t k = 0; k < depth; ++k, panel += kPanelWidth<T>, a += step) {
    // Only a tile of two vectors keeps the processor too busy for this.
    if constexpr (kVectors != 2) prefetch(a, (kLookAhead + (k & 7)) * row_stride);
    std::array<Vec<T>, kVectors> b;
    unrolled<kVectors>([&](int v) REEL_LAMBDA { b[v] = hn::Load(tag, panel + v * kLanes<T>); });
    unrolled<kRows>([&](int r) REEL_LAMBDA {
      const Vec<T> factor = splat(a[r * row_stride]);
      unrolled<kVectors>([&](int v) REEL_LAMBDA {
        sums[r * kVectors + v] = hn::MulAdd(factor, b[v], sums[r * kVectors + v]);
      });
    });
  }

  const Matrix<const T> addend = p.addend;
  if (p.columns == kVectors * kLanes<T>) {
    unrolled<kRows * kVectors>([&](int i) REEL_LAMBDA {
      const Whole at{i % kVectors * kLanes<T>};
      const int r = i / kVectors;
      at.store(addend.data != nullptr ? sums[i] + at(&addend.at(row + r, 0)) : sums[i],
               &c.at(r, 0));
    });
    return;
  }
  HWY_ALIGN std::array<T, kRows * kVectors * kLanes<T>> spilled;
  unrolled<kRows * kVectors>([&](int i)
                                 REEL_LAMBDA { hn::Store(sums[i], tag, &spilled[i * kLanes<T>]); });
  store_rows(p, row, kRows, Matrix<const T>{spilled.data(), kVectors * kLanes<T>, 1});
}

template <typename T>
using TileRoutine = void (*)(const Product<T>&, std::int64_t, const Matrix<const T>&, const T*);

template <typename T, int... kShape>
constexpr std::array<TileRoutine<T>, sizeof...(kShape)> tile_routines(
    std::integer_sequence<int, kShape...> /*shapes*/) {
  return {multiply_tile<T, kShape / kTileVectors + 1, kShape % kTileVectors + 1>...};
}

// The size of as few parts of `whole` as are at most `most`: nearly equal, and of whole vectors.
std::int64_t even_part(std::int64_t whole, std::int64_t most) {
  return whole <= most ? whole : divide_up(whole, 16 * divide_up(whole, most)) * 16;
}

// Copies [rows, depth] of a transposed `a` into dense bands.
template <typename T>
void pack_bands(Matrix<const T> a, std::int64_t rows, std::int64_t depth, T* bands) {
  for (std::int64_t k = 0; k < depth; ++k) {
    const T* from = &a.at(0, k);
    T* to = bands + k * kTileRows;
    std::int64_t row = 0;
    for (; row + kTileRows <= rows; row += kTileRows) {
      prefetch(from, kLookAhead * a.column_stride + row);
      std::memcpy(to + row * depth, from + row, kTileRows * sizeof(T));
    }
    for (std::int64_t i = 0; row + i < rows; ++i) to[row * depth + i] = from[row + i];
  }
}

// Passes each band of `a` over the panels, one for each of `parts`.
template <typename T>
void multiply_bands(Matrix<const T> a, std::span<const Product<T>> parts, const T* panels) {
  static constexpr auto kRoutines =
      tile_routines<T>(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  const std::int64_t rows = parts[0].rows;
  const std::int64_t depth = parts[0].depth;
  // A band of a transposed `a` has a cache line for each term. Spread wider than the first-level
  // cache, these evict one another, and copying them pays if more than two panels follow.
  const bool packs = a.row_stride == 1 && parts.size() > 2 &&
                     depth * a.column_stride * sizeof(T) > kFirstLevelBytes;
  std::array<T, kPackedRows<T> * kPanelDepth> bands;
  for (std::int64_t row = 0; row < rows; row += kTileRows) {
    Matrix<const T> band = a.from(row, 0);
    if (packs) {
      const std::int64_t place = row % kPackedRows<T>;
      if (place == 0) pack_bands(band, std::min(rows - row, kPackedRows<T>), depth, bands.data());
      band = {&bands[place * depth], 1, kTileRows};
    }
    const std::int64_t last_row = std::min<std::int64_t>(rows - row, kTileRows) - 1;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      kRoutines[last_row * kTileVectors + (parts[i].columns - 1) / kLanes<T>](
          parts[i], row, band, panels + i * depth * kPanelWidth<T>);
    }
  }
}

template <typename T>
void tiled(const Product<T>& p) {
  T* const panels = reinterpret_cast<T*>(thread_panels());
  std::array<Product<T>, kPackedWidth<T> / kPanelWidth<T>> parts;
  const std::int64_t depth = even_part(p.depth, kPanelDepth);
  for (std::int64_t left = 0; left < p.columns; left += kPackedWidth<T>) {
    const std::int64_t width = std::min(p.columns - left, kPackedWidth<T>);
    const std::int64_t count = divide_up(width, kPanelWidth<T>);
    for (std::int64_t k = 0; k < p.depth; k += depth) {
      for (std::int64_t i = 0; i < count; ++i) {
        Product<T>& part = parts[i] = p.part(0, p.rows, left + i * kPanelWidth<T>, kPanelWidth<T>);
        part.depth = std::min(p.depth - k, depth);
        if (k > 0) part.addend = part.c.constant();
      }
      pack(p.b.from(k, left), parts[0].depth, width, panels);
      multiply_bands<T>(p.a.from(0, k), std::span(parts.data(), count), panels);
    }
  }
}

// Adds to kCount elements of a one-row product from `column` on, where the columns of `b` are
// dense.
template <typename T, int kCount>
HWY_INLINE void dot_columns(const Product<T>& p, std::int64_t column) {
  const Tag<T> tag;
  const T* a = p.a.data;
  const T* b = &p.b.at(0, column);
  const std::int64_t stride = p.b.column_stride;
  std::array<Vec<T>, kCount> sums;
  unrolled<kCount>([&](int i) REEL_LAMBDA { sums[i] = hn::Zero(tag); });
  for_each_vector<T>(p.depth, [&](auto at) REEL_LAMBDA {
    const Vec<T> x = at(a);
    unrolled<kCount>([&](int i)
                         REEL_LAMBDA { sums[i] = hn::MulAdd(x, at(b + i * stride), sums[i]); });
  });
  unrolled<kCount>([&](int i) REEL_LAMBDA { p.c.data[column + i] += hn::ReduceSum(tag, sums[i]); });
}

// Adds kCount terms, from `k` on, to a one-row product, where the rows of `b` are dense.
template <typename T, int kCount>
HWY_INLINE void add_rows(const Product<T>& p, std::int64_t k) {
  T* c = p.c.data;
  const T* b = &p.b.at(k, 0);
  const std::int64_t stride = p.b.row_stride;
  std::array<Vec<T>, kCount> factors;
  unrolled<kCount>([&](int i) REEL_LAMBDA { factors[i] = splat(p.a.at(0, k + i)); });
  for_each_vector<T>(p.columns, [&](auto at) REEL_LAMBDA {
    Vec<T> sum = at(c);
    unrolled<kCount>([&](int i)
                         REEL_LAMBDA { sum = hn::MulAdd(factors[i], at(b + i * stride), sum); });
    at.store(sum, c);
  });
}

template <typename T>
void thin(const Product<T>& p) {
  constexpr int kAtOnce = 4;
  for (std::int64_t row = 0; row < p.rows; ++row) {
    const Product<T> one = p.part(row, 1, 0, p.columns);
    for_each_vector<T>(p.columns, [&](auto at) REEL_LAMBDA {
      at.store(one.addend.data != nullptr ? at(one.addend.data) : splat(T{0}), one.c.data);
    });
    std::int64_t i = 0;
    if (p.a.column_stride == 1 && p.b.row_stride == 1) {
      for (; i + kAtOnce <= p.columns; i += kAtOnce) dot_columns<T, kAtOnce>(one, i);
      for (; i < p.columns; ++i) dot_columns<T, 1>(one, i);
    } else {
      for (; i + kAtOnce <= p.depth; i += kAtOnce) add_rows<T, kAtOnce>(one, i);
      for (; i < p.depth; ++i) add_rows<T, 1>(one, i);
    }
  }
}

template <typename T>
void multiply(const Product<T>& p) {
  (is_thin(p) ? thin<T> : tiled<T>)(p);
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

template <typename T>
ProductRoutine<T> vector_product() {
  return REEL_DISPATCH(multiply<T>);
}

template ProductRoutine<float> vector_product();
template ProductRoutine<double> vector_product();

}  // namespace reel::internal::cpu
#endif
