// The textbook methods for a small matrix, on vectors whose lanes are different matrices. A choice
// between two rows is a selection, so no lane's values reach another. Elimination fuses no
// multiplication with an addition, since a matrix of small integers then cancels to an exact 0.
#if defined(REEL_METHODS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_METHODS_INL_H_
#undef REEL_METHODS_INL_H_
#else
#define REEL_METHODS_INL_H_
#endif

#include <array>
#include <limits>

#include "reel/backends/cpu/vectors-inl.h"
#include "reel/core/ir/primitives.h"

// A loop along a side, which is unrolled whole where the compiler knows that to be 4 or less.
#define REEL_FOR_SIDE HWY_UNROLL(4) for

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// One vector's worth of an operand's matrices, which a method may write over. Integers and bools
// are held as T.
template <typename T>
struct Lanes {
  T* data;
  int rows;
  int columns;
  int row_stride;
  int column_stride;

  HWY_INLINE Vec<T> operator()(int i, int j) const { return hn::Load(Tag<T>(), at(i, j)); }
  HWY_INLINE void set(int i, int j, Vec<T> v) const { hn::Store(v, Tag<T>(), at(i, j)); }
  HWY_INLINE T* at(int i, int j) const { return data + (i * row_stride + j * column_stride); }
  HWY_INLINE Lanes transposed() const { return {data, columns, rows, column_stride, row_stride}; }

  // Each element becomes `value(i, j)`.
  template <typename Value>
  HWY_INLINE void fill(Value value) const {
    REEL_FOR_SIDE (int i = 0; i < rows; ++i) {
      REEL_FOR_SIDE (int j = 0; j < columns; ++j) set(i, j, value(i, j));
    }
  }

  HWY_INLINE void copy_to(Lanes to) const {
    REEL_FOR_SIDE (int i = 0; i < rows; ++i) {
      REEL_FOR_SIDE (int j = 0; j < columns; ++j) to.set(i, j, (*this)(i, j));
    }
  }

  HWY_INLINE void swap_rows(hn::Mask<Tag<T>> where, int i, int k) const {
    REEL_FOR_SIDE (int j = 0; j < columns; ++j) {
      const Vec<T> upper = (*this)(i, j);
      const Vec<T> lower = (*this)(k, j);
      set(i, j, hn::IfThenElse(where, lower, upper));
      set(k, j, hn::IfThenElse(where, upper, lower));
    }
  }

  // Takes `factor` times row `k` from row `i`.
  HWY_INLINE void subtract_row(int i, Vec<T> factor, int k, int from) const {
    REEL_FOR_SIDE (int j = from; j < columns; ++j)
      set(i, j, (*this)(i, j) - factor * (*this)(k, j));
  }

  // Turns rows `i` and `k` in their plane.
  HWY_INLINE void rotate_rows(int i, int k, Vec<T> cosine, Vec<T> sine) const {
    for (int j = 0; j < columns; ++j) {
      const Vec<T> x = (*this)(i, j);
      const Vec<T> y = (*this)(k, j);
      set(i, j, hn::NegMulAdd(sine, y, cosine * x));
      set(k, j, hn::MulAdd(sine, x, cosine * y));
    }
  }
};

// The inputs and then the results, with empty ones after those, and the op's flags.
template <typename T>
struct LaneCall {
  std::array<Lanes<T>, 5> operands;
  std::array<bool, 2> flags;
};

template <typename T>
HWY_INLINE Vec<T> number(int value) {
  return splat(static_cast<T>(value));
}

template <typename T>
HWY_INLINE void multiply_lanes(const LaneCall<T>& call) {
  const Lanes<T> a = call.flags[0] ? call.operands[0].transposed() : call.operands[0];
  const Lanes<T> b = call.flags[1] ? call.operands[1].transposed() : call.operands[1];
  call.operands[2].fill([&](int i, int j) REEL_LAMBDA {
    Vec<T> total = a(i, 0) * b(0, j);
    REEL_FOR_SIDE (int k = 1; k < a.columns; ++k) total = hn::MulAdd(a(i, k), b(k, j), total);
    return total;
  });
}

// Brings the largest of what is left of column `k`, or with `columns` of every column, to the
// diagonal. `follower` has its rows swapped too, and `columns` its columns. Gives the change of
// sign.
template <typename T>
HWY_INLINE Vec<T> pivot_lanes(Lanes<T> a, int k, Lanes<T> follower, const Lanes<T>* columns) {
  Vec<T> largest = hn::Abs(a(k, k));
  Vec<T> row = number<T>(k);
  Vec<T> column = row;
  Vec<T> sign = number<T>(1);
  const int end = columns != nullptr ? a.columns : k + 1;
  REEL_FOR_SIDE (int j = k; j < end; ++j) {
    REEL_FOR_SIDE (int i = j == k ? k + 1 : k; i < a.rows; ++i) {
      const auto wins = hn::Or(hn::Gt(hn::Abs(a(i, j)), largest), hn::IsNaN(a(i, j)));
      largest = hn::IfThenElse(wins, hn::Abs(a(i, j)), largest);
      row = hn::IfThenElse(wins, number<T>(i), row);
      column = hn::IfThenElse(wins, number<T>(j), column);
    }
  }
  REEL_FOR_SIDE (int i = k + 1; i < a.rows; ++i) {
    const auto is_chosen = hn::Eq(row, number<T>(i));
    a.swap_rows(is_chosen, k, i);
    follower.swap_rows(is_chosen, k, i);
    sign = hn::IfThenElse(is_chosen, hn::Neg(sign), sign);
  }
  REEL_FOR_SIDE (int j = k + 1; j < end; ++j) {
    const auto is_chosen = hn::Eq(column, number<T>(j));
    a.transposed().swap_rows(is_chosen, k, j);
    columns->transposed().swap_rows(is_chosen, k, j);
    sign = hn::IfThenElse(is_chosen, hn::Neg(sign), sign);
  }
  return sign;
}

// Leaves both factors in `a`, and gives the sign of the permutations.
template <typename T>
HWY_INLINE Vec<T> eliminate_lanes(Lanes<T> a, Lanes<T> follower,
                                  const Lanes<T>* columns = nullptr) {
  Vec<T> sign = number<T>(1);
  const int steps = std::min(a.rows, a.columns);
  REEL_FOR_SIDE (int k = 0; k < steps; ++k) {
    sign *= pivot_lanes(a, k, follower, columns);
    const Vec<T> pivot = hn::IfThenElse(hn::Eq(a(k, k), number<T>(0)), number<T>(1), a(k, k));
    REEL_FOR_SIDE (int i = k + 1; i < a.rows; ++i) {
      const Vec<T> factor = a(i, k) / pivot;
      a.set(i, k, factor);
      a.subtract_row(i, factor, k, k + 1);
    }
  }
  return sign;
}

// Solves in place of `b`.
template <typename T>
HWY_INLINE void substitute_lanes(Lanes<T> a, Lanes<T> b, bool lower, bool unit_diagonal) {
  REEL_FOR_SIDE (int turn = 0; turn < a.rows; ++turn) {
    const int i = lower ? turn : a.rows - 1 - turn;
    const int known = lower ? 0 : i + 1;
    const int end = known + turn;
    REEL_FOR_SIDE (int j = 0; j < b.columns; ++j) {
      Vec<T> rest = b(i, j);
      REEL_FOR_SIDE (int k = known; k < end; ++k) rest -= a(i, k) * b(k, j);
      b.set(i, j, unit_diagonal ? rest : rest / a(i, i));
    }
  }
}

template <typename T>
HWY_INLINE void solve_triangular_lanes(const LaneCall<T>& call) {
  const Lanes<T> x = call.operands[2];
  x.fill(call.operands[1]);
  substitute_lanes(call.operands[0], x, call.flags[0], call.flags[1]);
}

// The adjoint solve uses the factors of `a` itself, so the two agree on what is singular.
template <typename T, bool kIsAdjoint>
HWY_INLINE void solve_lanes(const LaneCall<T>& call) {
  const auto& [a, b, x, failed, none] = call.operands;
  HWY_ALIGN std::array<T, kSmallSide * kLanes<T>> places;
  const Lanes<T> order{places.data(), a.rows, 1, kLanes<T>, 0};
  if (kIsAdjoint) order.fill([](int i, int) REEL_LAMBDA { return number<T>(i); });
  eliminate_lanes(a, kIsAdjoint ? order : b);
  const Lanes<T> factors = kIsAdjoint ? a.transposed() : a;
  substitute_lanes(factors, b, /*lower=*/true, !kIsAdjoint);
  substitute_lanes(factors, b, /*lower=*/false, kIsAdjoint);

  auto is_singular = hn::Eq(a(0, 0), number<T>(0));
  REEL_FOR_SIDE (int k = 1; k < a.rows; ++k)
    is_singular = hn::Or(is_singular, hn::Eq(a(k, k), number<T>(0)));
  REEL_FOR_SIDE (int i = 0; i < x.rows; ++i) {
    REEL_FOR_SIDE (int j = 0; j < x.columns; ++j) {
      Vec<T> value = b(i, j);
      if constexpr (kIsAdjoint) {
        REEL_FOR_SIDE (int k = 0; k < x.rows; ++k)
          value = hn::IfThenElse(hn::Eq(order(k, 0), number<T>(i)), b(k, j), value);
      }
      x.set(i, j, hn::IfThenZeroElse(is_singular, value));
    }
  }
  failed.set(0, 0, hn::IfThenElseZero(is_singular, number<T>(1)));
}

template <typename T>
HWY_INLINE void lu_lanes(const LaneCall<T>& call) {
  const auto [a, factors, rows, columns, sign] = call.operands;
  const auto position = [](int, int j) REEL_LAMBDA { return number<T>(j); };
  factors.fill(a);
  rows.fill(position);
  columns.fill(position);
  sign.set(0, 0, eliminate_lanes(factors, rows.transposed(), call.flags[0] ? &columns : nullptr));
}

template <typename T>
HWY_INLINE void det_lanes(const LaneCall<T>& call) {
  const Lanes<T> a = call.operands[0];
  Vec<T> product = eliminate_lanes(a, Lanes<T>{});
  REEL_FOR_SIDE (int k = 0; k < a.rows; ++k) product *= a(k, k);
  call.operands[1].set(0, 0, product);
}

template <typename T>
HWY_INLINE void cholesky_lanes(const LaneCall<T>& call) {
  const Lanes<T> a = call.operands[0];
  const Lanes<T> l = call.operands[1];
  const Vec<T> half = splat<T>(0.5);
  auto is_sound = hn::Eq(half, half);
  REEL_FOR_SIDE (int j = 0; j < a.rows; ++j) {
    REEL_FOR_SIDE (int i = j; i < a.rows; ++i) {
      Vec<T> rest = half * a(i, j) + half * a(j, i);
      REEL_FOR_SIDE (int k = 0; k < j; ++k) rest -= l(i, k) * l(j, k);
      if (i == j)
        is_sound = hn::And(is_sound, hn::And(hn::Gt(rest, number<T>(0)), hn::IsFinite(rest)));
      l.set(i, j, i == j ? hn::Sqrt(rest) : rest / l(j, j));
    }
  }
  l.fill([&](int i, int j) REEL_LAMBDA {
    return j > i ? number<T>(0) : hn::IfThenElse(is_sound, l(i, j), number<T>(i == j ? 1 : 0));
  });
  call.operands[2].set(0, 0, hn::IfThenZeroElse(is_sound, number<T>(1)));
}

// One sweep of Jacobi's method over a matrix whose elements are below 2, which also turns the
// rows of `vectors`. Gives whether any lane had something to clear.
template <typename T>
HWY_INLINE bool jacobi_sweep(Lanes<T> a, Lanes<T> vectors) {
  const Vec<T> one = number<T>(1);
  constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  bool has_turned = false;
  for (int p = 0; p < a.rows; ++p) {
    for (int q = p + 1; q < a.rows; ++q) {
      const Vec<T> coupling = a(p, q);
      const auto turns = hn::Gt(hn::Abs(coupling), splat(kEpsilon / 4));
      if (hn::AllFalse(Tag<T>(), turns)) continue;
      has_turned = true;
      const Vec<T> gap = splat<T>(0.5) * (a(q, q) - a(p, p));
      const Vec<T> span =
          gap + hn::CopySignToAbs(hn::Sqrt(hn::MulAdd(gap, gap, coupling * coupling)), gap);
      const Vec<T> tangent = hn::IfThenElseZero(turns, coupling / span);
      const Vec<T> cosine = one / hn::Sqrt(hn::MulAdd(tangent, tangent, one));
      const Vec<T> first = hn::NegMulAdd(tangent, coupling, a(p, p));
      const Vec<T> second = hn::MulAdd(tangent, coupling, a(q, q));
      a.rotate_rows(p, q, cosine, tangent * cosine);
      vectors.rotate_rows(p, q, cosine, tangent * cosine);
      a.set(p, p, first);
      a.set(q, q, second);
      a.set(p, q, hn::IfThenZeroElse(turns, coupling));
      for (const int i : {p, q}) {
        for (int k = 0; k < a.rows; ++k) a.set(k, i, a(i, k));
      }
    }
  }
  return has_turned;
}

template <typename T>
HWY_INLINE void eigh_lanes(const LaneCall<T>& call) {
  constexpr int kMostSweeps = 30;
  const Lanes<T> a = call.operands[0];
  const Lanes<T> values = call.operands[1].transposed();
  const Lanes<T> vectors = call.operands[2].transposed();
  Vec<T> scale = splat(std::numeric_limits<T>::min());
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.rows; ++j) scale = Maximum()(scale, hn::Abs(a(i, j)));
  }
  // It is a power of two, so that scaling rounds nothing, or NaN if an element is not finite.
  const Vec<T> poison = scale - scale;
  scale = hn::And(scale, hn::Inf(Tag<T>())) + poison;
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j <= i; ++j) {
      a.set(i, j, splat<T>(0.5) * (a(i, j) / scale + a(j, i) / scale));
      a.set(j, i, a(i, j));
    }
  }
  vectors.fill([&](int i, int j) REEL_LAMBDA { return number<T>(i == j ? 1 : 0) + poison; });
  for (int sweep = 0; sweep < kMostSweeps && jacobi_sweep(a, vectors); ++sweep) {
  }
  values.fill([&](int i, int) REEL_LAMBDA { return a(i, i) * scale; });
  for (int end = 1; end < a.rows; ++end) {
    for (int i = end; i > 0; --i) {
      const auto is_misplaced = hn::Lt(values(i, 0), values(i - 1, 0));
      values.swap_rows(is_misplaced, i, i - 1);
      vectors.swap_rows(is_misplaced, i, i - 1);
    }
  }
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
