// Products in register tiles, and of thin matrices a row at a time.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/products/lookahead.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/tensor/shape.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/products/vector_products.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/products/panels-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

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

// Stores `sums`, plus the addend, as `count` rows of the product's last columns.
template <typename T>
HWY_NOINLINE void store_rows(const Product<T>& p, std::int64_t row, std::int64_t column,
                             std::int64_t count, Matrix<const T> sums) {
  for (std::int64_t r = 0; r < count; ++r) {
    const T* from = &sums.at(r, 0);
    const T* addend = p.addend.data != nullptr ? &p.addend.at(row + r, column) : nullptr;
    T* to = &p.c.at(row + r, column);
    for_each_vector<T>(p.columns - column, [&](auto at) REEL_LAMBDA {
      at.store(addend != nullptr ? at(from) + at(addend) : at(from), to);
    });
  }
}

// One band of the rows of a product whose `b` is packed.
template <typename T>
struct Band {
  std::int64_t row;
  Matrix<const T> a;
  // Each tile asks for a little of these.
  Lookahead next_a;
  Lookahead next_b;
};

// The sums of kRows rows of `a` against one panel.
template <typename T, int kRows, int kVectors>
HWY_INLINE auto multiply_tile(Matrix<const T> a, const T* panel, std::int64_t depth) {
  const Tag<T> tag;
  std::array<Vec<T>, kRows * kVectors> sums;
  unrolled<kRows * kVectors>([&](int i) REEL_LAMBDA { sums[i] = hn::Zero(tag); });
#pragma GCC unroll 2
  for (std::int64_t k = 0; k < depth; ++k, panel += kPanelWidth<T>, a.data += a.column_stride) {
    // Only a tile of two vectors keeps the processor too busy for this.
    if constexpr (kVectors != 2) prefetch(a.data, (kLookAhead + (k & 7)) * a.row_stride);
    std::array<Vec<T>, kVectors> b;
    unrolled<kVectors>([&](int v) REEL_LAMBDA { b[v] = hn::Load(tag, panel + v * kLanes<T>); });
    unrolled<kRows>([&](int r) REEL_LAMBDA {
      const Vec<T> factor = splat(a.data[r * a.row_stride]);
      unrolled<kVectors>([&](int v) REEL_LAMBDA {
        sums[r * kVectors + v] = hn::MulAdd(factor, b[v], sums[r * kVectors + v]);
      });
    });
  }
  return sums;
}

// A band against the panels from `column` up to `end`, each of which has kVectors vectors.
template <typename T, int kRows, int kVectors>
void multiply_tiles(const Product<T>& product, Band<T>& band, std::int64_t column,
                    std::int64_t end) {
  constexpr std::int64_t kWidth = kVectors * kLanes<T>;
  const Matrix<const T> a = band.a;
  const std::int64_t depth = product.depth;
  const std::int64_t c_stride = product.c.row_stride;
  const bool looks_ahead = band.next_a.has_more() || band.next_b.has_more();
  for (; column < end; column += kPanelWidth<T>) {
    T* c = product.c.data + band.row * c_stride + column;
    unrolled<kRows>([&](int r) REEL_LAMBDA {
      for (std::int64_t i = 0; i < kWidth; i += kCacheLine / sizeof(T))
        prefetch(c, r * c_stride + i);
    });
    if (looks_ahead) {
      band.next_a.advance();
      band.next_b.advance();
    }
    auto sums = multiply_tile<T, kRows, kVectors>(a, &product.b.at(0, column), depth);
    if (end - column < kWidth) {
      HWY_ALIGN std::array<T, kRows * kWidth> spilled;
      unrolled<kRows * kVectors>(
          [&](int i) REEL_LAMBDA { hn::Store(sums[i], Tag<T>(), &spilled[i * kLanes<T>]); });
      return store_rows(product, band.row, column, kRows,
                        Matrix<const T>{spilled.data(), kWidth, 1});
    }
    if (const Matrix<const T> addend = product.addend; addend.data != nullptr) {
      const T* first = addend.data + band.row * addend.row_stride + column;
      unrolled<kRows * kVectors>([&](int i) REEL_LAMBDA {
        sums[i] += Whole{i % kVectors * kLanes<T>}(first + i / kVectors * addend.row_stride);
      });
    }
    unrolled<kRows * kVectors>([&](int i) REEL_LAMBDA {
      Whole{i % kVectors * kLanes<T>}.store(sums[i], c + i / kVectors * c_stride);
    });
  }
}

template <typename T>
using TileRoutine = void (*)(const Product<T>&, Band<T>&, std::int64_t, std::int64_t);

template <typename T, int... kShape>
constexpr std::array<TileRoutine<T>, sizeof...(kShape)> tile_routines(
    std::integer_sequence<int, kShape...> /*shapes*/) {
  return {multiply_tiles<T, kShape / kTileVectors + 1, kShape % kTileVectors + 1>...};
}

// The size of as few parts of `whole` as are at most `most`: nearly equal, and of whole vectors.
std::int64_t even_part(std::int64_t whole, std::int64_t most) {
  return whole <= most ? whole : divide_up(whole, 16 * divide_up(whole, most)) * 16;
}

// A packed band has room for a vector to be stored at its last term.
constexpr std::int64_t kBandSize = kTileRows * kPanelDepth + 8;

// Copies [rows, depth] of a transposed `a` into dense bands.
template <typename T>
void pack_bands(Matrix<const T> a, std::int64_t rows, std::int64_t depth, T* bands) {
  // Where one vector holds a band's rows, the next term writes over the lanes that are too many.
  const hn::CappedTag<T, kTileRows <= 4 ? 4 : 8> tag;
  constexpr std::int64_t kAtOnce = std::max<std::int64_t>(hn::MaxLanes(tag), kTileRows);
  for (std::int64_t k = 0; k < depth; ++k) {
    const T* from = &a.at(0, k);
    T* to = bands + k * kTileRows;
    std::int64_t row = 0;
    for (; row + kAtOnce <= rows; row += kTileRows, to += kBandSize) {
      for (std::size_t lane = 0; lane < kTileRows; lane += hn::MaxLanes(tag)) {
        const std::size_t place = std::min<std::size_t>(lane, kAtOnce - hn::MaxLanes(tag));
        hn::StoreU(hn::LoadU(tag, from + row + place), tag, to + place);
      }
    }
    for (; row + kTileRows <= rows; row += kTileRows, to += kBandSize)
      std::memcpy(to, from + row, kTileRows * sizeof(T));
    for (std::int64_t i = 0; row + i < rows; ++i) to[i] = from[row + i];
  }
}

// Passes each band of `a` over the panels of `b`. `more_depth` terms of `a` will follow these.
template <typename T>
void multiply_bands(const Product<T>& p, std::int64_t more_depth, const Lookahead& next_b) {
  static constexpr auto kRoutines =
      tile_routines<T>(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  const std::int64_t panels = divide_up(p.columns, kPanelWidth<T>);
  // A band of a transposed `a` has a cache line for each term. Spread wider than the first-level
  // cache, these evict one another, and copying them pays if more than two panels follow.
  const bool is_spread =
      p.a.row_stride == 1 && p.depth * p.a.column_stride * sizeof(T) > kFirstLevelBytes;
  std::array<T, kPackedRows<T> / kTileRows * kBandSize> bands;
  const std::int64_t whole_columns = p.columns / kPanelWidth<T> * kPanelWidth<T>;
  Band<T> band{.next_b = next_b};
  for (std::int64_t first = 0; first < p.rows; first += kPackedRows<T>) {
    const std::int64_t end = std::min(first + kPackedRows<T>, p.rows);
    const bool packs = is_spread && panels > 2;
    if (packs) pack_bands(p.a.from(first, 0), end - first, p.depth, bands.data());
    if (p.a.row_stride == 1 && (is_spread || more_depth > 0)) {
      const std::int64_t tiles = divide_up(end - first, kTileRows) * panels;
      const std::int64_t next = end < p.rows ? end : 0;
      band.next_a = {p.a.from(next, next == 0 && more_depth > 0 ? p.depth : 0),
                     std::min(p.rows - next, kPackedRows<T>), next == 0 ? more_depth : p.depth,
                     tiles};
    }
    for (std::int64_t row = first, height = 0; row < end; row += height) {
      // A tile of one or two rows waits for its own sums, so the last two tiles share their rows.
      const std::int64_t left = end - row;
      const bool shares = !packs && left > kTileRows && left <= kTileRows + 2;
      height = shares ? left / 2 : std::min<std::int64_t>(left, kTileRows);
      band.row = row;
      band.a = packs ? Matrix<const T>{&bands[(row - first) / kTileRows * kBandSize], 1, kTileRows}
                     : p.a.from(row, 0);
      const TileRoutine<T>* routines = &kRoutines[(height - 1) * kTileVectors];
      if (whole_columns > 0) routines[kTileVectors - 1](p, band, 0, whole_columns);
      if (whole_columns < p.columns)
        routines[(p.columns - whole_columns - 1) / kLanes<T>](p, band, whole_columns, p.columns);
    }
  }
}

template <typename T, typename Stored>
void tiled(const Product<T, Stored>& p) {
  T* const panels = p.is_packed ? nullptr : reinterpret_cast<T*>(thread_panels());
  const std::int64_t most = even_part(p.depth, kPanelDepth);
  for (std::int64_t left = 0; left < p.columns; left += kPackedWidth<T>) {
    const Product<T, Stored> block = p.part(0, p.rows, left, kPackedWidth<T>);
    for (std::int64_t k = 0; k < p.depth; k += most) {
      const std::int64_t depth = std::min(p.depth - k, most);
      const std::int64_t more_depth = std::min(p.depth - k - depth, most);
      Matrix<const T> b{panels, kPanelWidth<T>, depth};
      if constexpr (std::is_same_v<T, Stored>) {
        if (p.is_packed) b = block.b.from(k, 0);
      }
      if (!p.is_packed) pack(block.b.from(k, 0), depth, block.columns, panels);
      Lookahead next_b;
      if (!p.is_packed && more_depth > 0)
        next_b = {block.b.from(k + depth, 0), more_depth, block.columns,
                  divide_up(p.rows, kTileRows) * divide_up(block.columns, kPanelWidth<T>)};
      multiply_bands<T>({p.rows, block.columns, depth, p.a.from(0, k), b,
                         k > 0 ? block.c.constant() : block.addend, block.c},
                        more_depth, next_b);
    }
  }
}

// Adds to kCount elements of a one-row product from `column` on, where the columns of `b` are
// dense.
template <int kCount, typename T, typename Stored>
HWY_INLINE void dot_columns(const Product<T, Stored>& p, std::int64_t column) {
  const Tag<T> tag;
  const T* a = p.a.data;
  const Stored* b = &p.b.at(0, column);
  const std::int64_t stride = p.b.column_stride;
  std::array<Vec<T>, kCount> sums;
  unrolled<kCount>([&](int i) REEL_LAMBDA { sums[i] = hn::Zero(tag); });
  for_each_vector<T>(p.depth, [&](auto at) REEL_LAMBDA {
    const Vec<T> x = at(a);
    // The next columns are asked for in the order in which they lie, at the pace of these.
    for (std::size_t i = 0; i < kCount * kLanes<T>; i += kCacheLine / sizeof(Stored))
      prefetch(b, kCount * (stride + at.start) + i);
    unrolled<kCount>([&](int i) REEL_LAMBDA {
      sums[i] = hn::MulAdd(x, load_as(Tag<T>(), at, b + i * stride), sums[i]);
    });
  });
  unrolled<kCount>([&](int i) REEL_LAMBDA { p.c.data[column + i] += hn::ReduceSum(tag, sums[i]); });
}

// Adds kCount terms, from `k` on, to a one-row product, where the rows of `b` are dense.
template <int kCount, typename T, typename Stored>
HWY_INLINE void add_rows(const Product<T, Stored>& p, std::int64_t k) {
  T* c = p.c.data;
  const Stored* b = &p.b.at(k, 0);
  const std::int64_t stride = p.b.row_stride;
  std::array<Vec<T>, kCount> factors;
  unrolled<kCount>([&](int i) REEL_LAMBDA { factors[i] = splat(p.a.at(0, k + i)); });
  for_each_vector<T>(p.columns, [&](auto at) REEL_LAMBDA {
    Vec<T> sum = at(c);
    unrolled<kCount>([&](int i) REEL_LAMBDA {
      sum = hn::MulAdd(factors[i], load_as(Tag<T>(), at, b + i * stride), sum);
    });
    at.store(sum, c);
  });
}

template <typename T, typename Stored>
void thin(const Product<T, Stored>& p) {
  constexpr int kAtOnce = 4;
  for (std::int64_t row = 0; row < p.rows; ++row) {
    const Product<T, Stored> one = p.part(row, 1, 0, p.columns);
    for_each_vector<T>(p.columns, [&](auto at) REEL_LAMBDA {
      at.store(one.addend.data != nullptr ? at(one.addend.data) : splat(T{0}), one.c.data);
    });
    std::int64_t i = 0;
    if (p.a.column_stride == 1 && p.b.row_stride == 1) {
      for (; i + 2 * kAtOnce <= p.columns; i += 2 * kAtOnce) dot_columns<2 * kAtOnce>(one, i);
      for (; i < p.columns; ++i) dot_columns<1>(one, i);
    } else {
      for (; i + kAtOnce <= p.depth; i += kAtOnce) add_rows<kAtOnce>(one, i);
      for (; i < p.depth; ++i) add_rows<1>(one, i);
    }
  }
}

template <typename Operands>
void multiply(const Operands& p) {
  is_thin(p) ? thin(p) : tiled(p);
}

template <typename T>
Packer<T> packer() {
  return {kPanelWidth<T>, pack<T>};
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

template <typename T, typename Stored>
ProductRoutine<T, Stored> vector_product() {
  using Operands = Product<T, Stored>;
  return REEL_DISPATCH(multiply<Operands>);
}

template <typename T>
Packer<T> Packer<T>::for_active_isa() {
  return REEL_DISPATCH(packer<T>)();
}

template ProductRoutine<float> vector_product();
template ProductRoutine<double> vector_product();
template ProductRoutine<float, Float16> vector_product();
template ProductRoutine<float, BFloat16> vector_product();
template struct Packer<float>;
template struct Packer<double>;

}  // namespace reel::internal::cpu
#endif
