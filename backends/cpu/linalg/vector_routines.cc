#include "reel/backends/cpu/linalg/vector_routines.h"

#include "reel/backends/cpu/isa.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/vector_routines.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/transpose-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// So many sums at once hide one another's latency.
constexpr int kChains = 4;

template <typename T>
void negate_all(T* x, std::int64_t count) {
  for_each_vector<T>(count, [&](auto at) REEL_LAMBDA { at.store(hn::Neg(at(x)), x); });
}

template <typename T>
void divide_all(T* x, std::int64_t count, T divisor) {
  for_each_vector<T>(count, [&](auto at) REEL_LAMBDA { at.store(at(x) / splat(divisor), x); });
}

// It is not fused, so that rows which are multiples of one another cancel to an exact 0.
template <typename T>
void subtract_multiple(T* y, T factor, const T* x, std::int64_t count) {
  for_each_vector<T>(count,
                     [&](auto at) REEL_LAMBDA { at.store(at(y) - splat(factor) * at(x), y); });
}

template <typename T>
std::int64_t find_largest(const T* x, std::int64_t count) {
  const Vec<T> largest =
      reduce_row<Maximum, T>(count, [&](auto at) REEL_LAMBDA { return hn::Abs(at(x)); });
  for (std::int64_t start = 0;; start += kLanes<T>) {
    const Vec<T> sizes = hn::Abs(Tail{start, static_cast<std::size_t>(count - start)}(x));
    const auto lane = hn::FindFirstTrue(Tag<T>(), hn::Or(hn::Eq(sizes, largest), hn::IsNaN(sizes)));
    if (lane >= 0) return start + lane;
  }
}

// Solves for kVectors vectors' worth of columns, from those that `at` names on.
template <int kVectors, typename T, typename At>
HWY_INLINE void substitute_columns(Block<T> a, Block<T> b, bool unit_diagonal, At at) {
  for (std::int64_t i = 0; i < a.rows; ++i) {
    T* row = &b.at(i, 0);
    std::array<Vec<T>, kVectors> rest;
    unrolled<kVectors>([&](int v) REEL_LAMBDA { rest[v] = at(row + v * kLanes<T>); });
    for (std::int64_t k = 0; k < i; ++k) {
      const Vec<T> factor = splat(a.at(i, k));
      const T* known = &b.at(k, 0);
      unrolled<kVectors>([&](int v) REEL_LAMBDA {
        rest[v] = hn::NegMulAdd(factor, at(known + v * kLanes<T>), rest[v]);
      });
    }
    unrolled<kVectors>([&](int v) REEL_LAMBDA {
      at.store(unit_diagonal ? rest[v] : rest[v] / splat(a.at(i, i)), row + v * kLanes<T>);
    });
  }
}

template <typename T>
void substitute_small(Block<T> a, Block<T> b, bool unit_diagonal) {
  std::int64_t column = 0;
  for (; column + 2 * kChains * kLanes<T> <= b.columns; column += 2 * kChains * kLanes<T>)
    substitute_columns<2 * kChains>(a, b, unit_diagonal, Whole{column});
  for (; column + 2 * kLanes<T> <= b.columns; column += 2 * kLanes<T>)
    substitute_columns<2>(a, b, unit_diagonal, Whole{column});
  for_each_vector<T>(
      b.columns, [&](auto at) REEL_LAMBDA { substitute_columns<1>(a, b, unit_diagonal, at); },
      column);
}

template <typename T>
const VectorRoutines<T>& routines() {
  static constexpr VectorRoutines<T> kAll = {transpose<T>,    negate_all<T>,
                                             divide_all<T>,   subtract_multiple<T>,
                                             find_largest<T>, substitute_small<T>};
  return kAll;
}

// The row that the next rotation needs stays in registers.
void rotate_strip(std::span<const Rotation> rotations, double* strip) {
  constexpr std::int64_t kStep = kLanes<double>;
  for (std::int64_t column = 0; column < kStripWidth; column += kChains * kStep) {
    double* row = strip + column;
    std::array<Vec<double>, kChains> held;
    unrolled<kChains>([&](int v) REEL_LAMBDA { held[v] = Whole{v * kStep}(row); });
    for (const Rotation& rotation : rotations) {
      const Vec<double> cosine = splat(rotation.cosine);
      const Vec<double> sine = splat(rotation.sine);
      unrolled<kChains>([&](int v) REEL_LAMBDA {
        const Vec<double> next = Whole{v * kStep}(row + kStripWidth);
        Whole{v * kStep}.store(hn::MulAdd(cosine, held[v], sine * next), row);
        held[v] = hn::NegMulAdd(sine, held[v], cosine * next);
      });
      row += kStripWidth;
    }
    unrolled<kChains>([&](int v) REEL_LAMBDA { Whole{v * kStep}.store(held[v], row); });
  }
}

// Each element right of the diagonal is read once, for its row's sum and for its column's.
template <int kRows>
HWY_INLINE void add_symmetric_rows(Block<double> a, const double* x, double factor, double* y) {
  std::array<Vec<double>, kRows> own;
  std::array<Vec<double>, kRows> sums;
  unrolled<kRows>([&](int r) REEL_LAMBDA {
    own[r] = splat(factor * x[r]);
    sums[r] = splat(0.0);
  });
  for_each_vector<double>(
      a.columns,
      [&](auto at) REEL_LAMBDA {
        const Vec<double> others = at(x);
        Vec<double> total = at(y);
        unrolled<kRows>([&](int r) REEL_LAMBDA {
          const Vec<double> element = at(&a.at(r, 0));
          sums[r] = hn::MulAdd(element, others, sums[r]);
          total = hn::MulAdd(element, own[r], total);
        });
        at.store(total, y);
      },
      kRows);
  unrolled<kRows>([&](int r) REEL_LAMBDA {
    double total = hn::ReduceSum(Tag<double>(), sums[r]);
    unrolled<kRows>([&](int j)
                        REEL_LAMBDA { total += a.at(std::min(r, j), std::max(r, j)) * x[j]; });
    y[r] += factor * total;
  });
}

void add_symmetric_product(Block<double> a, const double* x, double factor, double* y) {
  std::int64_t i = 0;
  for (; i + kChains <= a.rows; i += kChains)
    add_symmetric_rows<kChains>(a.part(i, i), x + i, factor, y + i);
  for (; i < a.rows; ++i) add_symmetric_rows<1>(a.part(i, i), x + i, factor, y + i);
}

// It goes up from the last row, which the product before it has left in the cache.
void add_outer_products(Block<double> a, const double* u, const double* v, double factor) {
  for (std::int64_t i = a.rows; i-- > 0;) {
    const Vec<double> of_v = splat(factor * u[i]);
    const Vec<double> of_u = splat(factor * v[i]);
    double* row = &a.at(i, 0);
    for_each_vector<double>(
        a.columns,
        [&](auto at) REEL_LAMBDA {
          at.store(hn::MulAdd(of_u, at(u), hn::MulAdd(of_v, at(v), at(row))), row);
        },
        i);
  }
}

const WideRoutines& wide_routines() {
  static constexpr WideRoutines kAll = {rotate_strip, add_symmetric_product, add_outer_products};
  return kAll;
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

template <typename T>
const VectorRoutines<T>& VectorRoutines<T>::active() {
  return REEL_DISPATCH(routines<T>)();
}

template struct VectorRoutines<float>;
template struct VectorRoutines<double>;

const WideRoutines& WideRoutines::active() { return REEL_DISPATCH(wide_routines)(); }

}  // namespace reel::internal::cpu
#endif
