// Loops and functions over Highway vectors, compiled once for each instruction set.
#if defined(REEL_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_VECTORS_INL_H_
#undef REEL_VECTORS_INL_H_
#else
#define REEL_VECTORS_INL_H_
#endif

#include <cstdint>

#include <hwy/highway.h>

#include "reel/core/tensor/dtype.h"

// Goes after the parameters of every lambda that handles vectors.
#undef REEL_LAMBDA
#define REEL_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>());

template <typename T>
HWY_INLINE Vec<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

// The constant `value` in a vector like `v`.
template <typename V>
HWY_INLINE V like(V /*v*/, double value) {
  return splat(static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE auto lanes_of(V v) {
  std::array<hn::TFromV<V>, kLanes<hn::TFromV<V>>> lanes{};
  hn::StoreU(v, hn::DFromV<V>(), lanes.data());
  return lanes;
}

// Calls `body(i)` for each i below kCount, unrolled, so that arrays of vectors stay in registers.
template <int kCount, typename Body>
HWY_INLINE void unrolled(Body body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

// Applies a function of one number to each lane.
template <typename V>
HWY_INLINE V by_lanes(V v, hn::TFromV<V> (*function)(hn::TFromV<V>)) {
  auto lanes = lanes_of(v);
  for (auto& lane : lanes) lane = function(lane);
  return hn::LoadU(hn::DFromV<V>(), lanes.data());
}

// One vector's worth of the positions of a row, from `start` on.
struct Whole {
  std::int64_t start;

  template <typename D>
  HWY_INLINE auto load(D tag, const hn::TFromD<D>* row) const {
    return hn::LoadU(tag, row + start);
  }
  template <typename V>
  HWY_INLINE void store(V v, hn::TFromV<V>* row) const {
    hn::StoreU(v, hn::DFromV<V>(), row + start);
  }
  template <typename T>
  HWY_INLINE Vec<T> operator()(const T* row) const {
    return load(Tag<T>(), row);
  }

  // `v`, with `fill` in the lanes that lie past the row.
  template <typename V>
  HWY_INLINE V pad(V v, V /*fill*/) const {
    return v;
  }
};

// The same for the last `count` positions, which do not fill a vector. Other lanes load as zero.
struct Tail {
  std::int64_t start;
  std::size_t count;

  template <typename D>
  HWY_INLINE auto load(D tag, const hn::TFromD<D>* row) const {
    return hn::LoadN(tag, row + start, count);
  }
  template <typename V>
  HWY_INLINE void store(V v, hn::TFromV<V>* row) const {
    hn::StoreN(v, hn::DFromV<V>(), row + start, count);
  }
  template <typename T>
  HWY_INLINE Vec<T> operator()(const T* row) const {
    return load(Tag<T>(), row);
  }

  template <typename V>
  HWY_INLINE V pad(V v, V fill) const {
    return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), v, fill);
  }
};

// The floats that the bits of some halves stand for.
template <typename Stored, typename D>
HWY_INLINE hn::Vec<D> widen_halves(D tag, hn::Vec<hn::Rebind<std::uint16_t, D>> bits) {
  constexpr bool kIsF16 = std::is_same_v<Stored, Float16>;
  using Half = std::conditional_t<kIsF16, hwy::float16_t, hwy::bfloat16_t>;
  const auto wide = hn::PromoteTo(tag, hn::BitCast(hn::Rebind<Half, D>(), bits));
  if constexpr (kIsF16 && HWY_TARGET > HWY_AVX2) {
    // With no instruction for it, Highway turns an infinity or a NaN into a number past f16's
    // range.
    return hn::Or(wide,
                  hn::IfThenElseZero(hn::Ge(hn::Abs(wide), hn::Set(tag, 65536)), hn::Inf(tag)));
  } else {
    return wide;
  }
}

// A vector of `tag` from a row of another type that is no wider, which may be a half type.
template <typename D, typename At, typename Stored>
HWY_INLINE hn::Vec<D> load_as(D tag, At at, const Stored* row) {
  if constexpr (std::is_same_v<Stored, hn::TFromD<D>>) {
    return at.load(tag, row);
  } else if constexpr (std::is_same_v<Stored, float>) {
    return hn::PromoteTo(tag, at.load(hn::Rebind<float, D>(), row));
  } else {
    return widen_halves<Stored>(
        tag, at.load(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(row)));
  }
}

// Which of the bools of a row are true, for the lanes of a vector of T.
template <typename T, typename At>
HWY_INLINE hn::Mask<Tag<T>> load_mask(At at, const std::uint8_t* row) {
  const hn::RebindToUnsigned<Tag<T>> words;
  const auto bytes = at.load(hn::Rebind<std::uint8_t, Tag<T>>(), row);
  return hn::RebindMask(Tag<T>(), hn::Ne(hn::PromoteTo(words, bytes), hn::Zero(words)));
}

// Calls `body(at)` with a Whole for each full vector of a row, and then a Tail if there is one.
template <typename T, typename Body>
HWY_INLINE void for_each_vector(std::int64_t width, Body body, std::int64_t start = 0) {
  for (; start + kLanes<T> <= width; start += kLanes<T>) body(Whole{start});
  if (start < width) body(Tail{start, static_cast<std::size_t>(width - start)});
}

// Folds `term(at)` over a row, lane by lane, in four chains so that each hides the others' latency.
template <typename V, typename Combine, typename Term>
HWY_INLINE V fold_vectors(std::int64_t width, V identity, Combine combine, Term term) {
  using T = hn::TFromV<V>;
  V a = identity;
  V b = identity;
  V c = identity;
  V d = identity;
  std::int64_t start = 0;
  for (; start + 4 * kLanes<T> <= width; start += 4 * kLanes<T>) {
    a = combine(a, term(Whole{start}));
    b = combine(b, term(Whole{start + kLanes<T>}));
    c = combine(c, term(Whole{start + 2 * kLanes<T>}));
    d = combine(d, term(Whole{start + 3 * kLanes<T>}));
  }
  for_each_vector<T>(
      width, [&](auto at) REEL_LAMBDA { a = combine(a, at.pad(term(at), identity)); }, start);
  return combine(combine(a, b), combine(c, d));
}

// The ways to reduce. Unlike Highway's own, the extremes keep NaN.
struct Sum {
  static constexpr double kIdentity = 0;
  template <typename V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Add(a, b);
  }
  template <typename V>
  static HWY_INLINE V across(V v) {
    return hn::SumOfLanes(hn::DFromV<V>(), v);
  }
};

struct Multiplication {
  static constexpr double kIdentity = 1;
  template <typename V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Mul(a, b);
  }
  template <typename V>
  static HWY_INLINE V across(V v) {
    hn::TFromV<V> product = 1;
    for (const auto lane : lanes_of(v)) product *= lane;
    return splat(product);
  }
};

template <bool kLargest>
struct Extreme {
  static constexpr double kIdentity = kLargest ? -__builtin_inf() : __builtin_inf();
  template <typename V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::IfThenElse(hn::Or(kLargest ? hn::Gt(a, b) : hn::Lt(a, b), hn::IsNaN(a)), a, b);
  }
  template <typename V>
  static HWY_INLINE V across(V v) {
    const hn::DFromV<V> tag;
    if (!hn::AllFalse(tag, hn::IsNaN(v))) return hn::NaN(tag);
    return kLargest ? hn::MaxOfLanes(tag, v) : hn::MinOfLanes(tag, v);
  }
};
using Maximum = Extreme<true>;
using Minimum = Extreme<false>;

// Reduces `term(at)` over a row, and gives the result in every lane.
template <typename Reduction, typename T, typename Term>
HWY_INLINE Vec<T> reduce_row(std::int64_t width, Term term) {
  return Reduction::across(fold_vectors(width, splat<T>(Reduction::kIdentity), Reduction(), term));
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
