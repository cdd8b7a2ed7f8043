// Sums and softmax of one row, compiled once for each instruction set.
#if defined(REEL_ROW_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_ROW_MATH_INL_H_
#undef REEL_ROW_MATH_INL_H_
#else
#define REEL_ROW_MATH_INL_H_
#endif

#include <cmath>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// The sum of `term(at)` over a row. A long row is halved, so that rounding errors do not pile up.
template <typename T, typename Term>
HWY_NOINLINE Vec<T> long_sum(std::int64_t start, std::int64_t width, Term term);

template <typename T, typename Term>
HWY_INLINE Vec<T> row_sum(std::int64_t width, Term term) {
  return width <= kLongestRun ? reduce_row<Sum, T>(width, term) : long_sum<T>(0, width, term);
}

template <typename T, typename Term>
HWY_NOINLINE Vec<T> long_sum(std::int64_t start, std::int64_t width, Term term) {
  if (width > kLongestRun) {
    // Only the row's last vector may be partly filled.
    const std::int64_t half = width / 2 / kLanes<T> * kLanes<T>;
    return long_sum<T>(start, half, term) + long_sum<T>(start + half, width - half, term);
  }
  return reduce_row<Sum, T>(width, [&](auto at) REEL_LAMBDA {
    at.start += start;
    return term(at);
  });
}

template <typename T, bool kLog>
void softmax_row(const T* x, T* y, std::int64_t width) {
  const Vec<T> peak = reduce_row<Maximum, T>(width, [&](auto at) REEL_LAMBDA { return at(x); });
  const Vec<T> total = row_sum<T>(width, [=](auto at) REEL_LAMBDA {
    const Vec<T> power = exp_of_negative(at(x) - peak);
    if constexpr (!kLog) at.store(power, y);
    return power;
  });
  if constexpr (kLog) {
    const Vec<T> log_total = splat(std::log(hn::GetLane(total)));
    for_each_vector<T>(width, [&](auto at) REEL_LAMBDA { at.store(at(x) - peak - log_total, y); });
  } else {
    for_each_vector<T>(width, [&](auto at) REEL_LAMBDA { at.store(at(y) / total, y); });
  }
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
