// The register tile of a product, and the packing of its right operand into panels one tile wide.

#if defined(REEL_PANELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_PANELS_INL_H_
#undef REEL_PANELS_INL_H_
#else
#define REEL_PANELS_INL_H_
#endif

#include <algorithm>
#include <array>

#include "reel/backends/cpu/products/lookahead.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/transpose-inl.h"
#include "reel/core/base/memory_pool.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// A tile of sums fills up to three quarters of the registers, and the rest hold its operands.
inline constexpr int kTileRows = HWY_NATIVE_FMA ? 6 : 4;
inline constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
template <typename T>
inline constexpr std::int64_t kPanelWidth = kTileVectors * kLanes<T>;

// `pack`, where the rows of `b` are dense. A few rows go to each panel in turn, since one row's
// places in all the panels would compete for one set of the cache.
template <typename T, typename Stored>
void pack_rows(Matrix<const Stored> b, std::int64_t depth, std::int64_t width, T* panels) {
  constexpr std::int64_t kAtOnce = 8;
  for (std::int64_t first = 0; first < depth; first += kAtOnce) {
    const std::int64_t count = std::min(depth - first, kAtOnce);
    for (std::int64_t column = 0; column < width; column += kPanelWidth<T>) {
      const auto copy = [&](std::int64_t columns) REEL_LAMBDA {
        const Stored* from = &b.at(first, column);
        T* to = panels + column * depth + first * kPanelWidth<T>;
        for (std::int64_t k = 0; k < count; ++k, from += b.row_stride, to += kPanelWidth<T>) {
          for (std::size_t line = 0; line < kPanelWidth<T>; line += kCacheLine / sizeof(Stored))
            prefetch(from, kAtOnce * b.row_stride + line);
          for_each_vector<T>(columns, [&](auto at) REEL_LAMBDA {
            hn::Store(load_as(Tag<T>(), at, from), Tag<T>(), to + at.start);
          });
        }
      };
      // With a constant width, the loop over a row unrolls.
      width - column >= kPanelWidth<T> ? copy(kPanelWidth<T>) : copy(width - column);
    }
  }
}

// Copies [depth, width] of `b` into panels, with zeros up to the end of the last vector.
template <typename T, typename Stored = T>
void pack(Matrix<const Stored> b, std::int64_t depth, std::int64_t width, T* panels) {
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
      transpose_strip(tag, &b.at(k, column), b.column_stride, place(k, column), kPanelWidth<T>);
    }
    for (; k < depth; ++k) {
      T* to = place(k, column);
      hn::Store(hn::Zero(tag), tag, to);
      for (std::int64_t i = 0; i < lanes; ++i) to[i] = static_cast<T>(b.at(k, column + i));
    }
  }
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
