// Transposing with Highway vectors, compiled once for each instruction set.
#if defined(REEL_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_TRANSPOSE_INL_H_
#undef REEL_TRANSPOSE_INL_H_
#else
#define REEL_TRANSPOSE_INL_H_
#endif

#include <algorithm>
#include <array>

#include "reel/backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// A vector whose 16-byte blocks come from rows that are one block's worth of lanes apart.
template <typename D, typename Stored>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const Stored* from, std::int64_t stride) {
  if constexpr (D().MaxBytes() == 16) {
    return load_as(tag, Whole{0}, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, from + hn::MaxLanes(half) * stride, stride),
                       load_blocks(half, from, stride));
  }
}

// Transposes 16 bytes from each of a vector's worth of rows.
template <typename D, typename Stored>
HWY_INLINE void transpose_strip(D tag, const Stored* from, std::int64_t stride, hn::TFromD<D>* to,
                                std::int64_t to_stride) {
  const auto load = [&](int i) REEL_LAMBDA { return load_blocks(tag, from + i * stride, stride); };
  const auto store_pair = [&](hn::Vec<D> a, hn::Vec<D> b, int i) REEL_LAMBDA {
    hn::StoreU(hn::InterleaveLower(tag, a, b), tag, to + i * to_stride);
    hn::StoreU(hn::InterleaveUpper(tag, a, b), tag, to + (i + 1) * to_stride);
  };
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    store_pair(load(0), load(1), 0);
  } else {
    const std::array v = {load(0), load(1), load(2), load(3)};
    store_pair(hn::InterleaveLower(tag, v[0], v[2]), hn::InterleaveLower(tag, v[1], v[3]), 0);
    store_pair(hn::InterleaveUpper(tag, v[0], v[2]), hn::InterleaveUpper(tag, v[1], v[3]), 2);
  }
}

// Writes the transpose of [rows, columns]. Each stride is from a row to the next.
template <typename T, typename D = Tag<T>>
void transpose(const T* from, std::int64_t stride, std::int64_t rows, std::int64_t columns, T* to,
               std::int64_t to_stride) {
  constexpr std::int64_t kHeight = hn::MaxLanes(D());
  constexpr std::int64_t kStrip = 16 / sizeof(T);
  if (rows >= kHeight && columns >= kStrip) {
    // The last strips overlap those before them.
    for (std::int64_t top = 0; top < rows; top += kHeight) {
      const std::int64_t row = std::min(top, rows - kHeight);
      for (std::int64_t left = 0; left < columns; left += kStrip) {
        const std::int64_t column = std::min(left, columns - kStrip);
        transpose_strip(D(), from + row * stride + column, stride, to + column * to_stride + row,
                        to_stride);
      }
    }
  } else if constexpr (kHeight > kStrip) {
    transpose<T, hn::Half<D>>(from, stride, rows, columns, to, to_stride);
  } else if (rows < columns) {
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * stride + j];
    }
  } else {
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t i = 0; i < rows; ++i) to[j * to_stride + i] = from[i * stride + j];
    }
  }
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
