// What attention does to one query's row of scores, compiled once for each instruction set.
#if defined(REEL_SCORE_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_SCORE_ROWS_INL_H_
#undef REEL_SCORE_ROWS_INL_H_
#else
#define REEL_SCORE_ROWS_INL_H_
#endif

#include <algorithm>
#include <limits>

#include "reel/backends/cpu/kernels/row_math-inl.h"
#include "reel/backends/cpu/kernels/uniform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// A mask turns scores into those that the softmax takes, which are -inf for a hidden key.
struct NoMask {
  template <typename At, typename V>
  HWY_INLINE V operator()(At /*at*/, V scores) const {
    return scores;
  }
};

struct FlagMask {
  const std::uint8_t* row;

  template <typename At, typename V>
  HWY_INLINE V operator()(At at, V scores) const {
    return hn::IfThenElse(load_mask<hn::TFromV<V>>(at, row), scores,
                          like(scores, Maximum::kIdentity));
  }
};

template <typename T>
struct TermMask {
  const T* row;

  template <typename At>
  HWY_INLINE Vec<T> operator()(At at, Vec<T> scores) const {
    const Vec<T> terms = at(row);
    return hn::IfThenElse(hn::Eq(terms, like(terms, Maximum::kIdentity)), terms, scores + terms);
  }
};

// Replaces the first `seen` scores by the exponentials of their distances below the largest, and
// the rest of the `count` by 0. Returns their sum, which is 0 if every key is hidden.
template <typename T, typename Mask>
T exponentiate(T* row, std::int64_t seen, std::int64_t count, T scale, Mask mask) {
  // A NaN may be lost here, and comes back with its own exponential.
  const auto larger = [](Vec<T> a, Vec<T> b) REEL_LAMBDA { return hn::Max(a, b); };
  const Vec<T> peak = hn::MaxOfLanes(
      Tag<T>(),
      fold_vectors(seen, splat(std::numeric_limits<T>::lowest()), larger, [&](auto at) REEL_LAMBDA {
        const Vec<T> score = mask(at, at(row) * splat(scale));
        Whole{at.start}.store(score, row);
        return score;
      }));
  // The row has room for whole vectors, whose last lanes become zeros.
  const Vec<T> total = row_sum<T>(seen, [=](auto at) REEL_LAMBDA {
    const Whole whole{at.start};
    const Vec<T> power = at.pad(exp_of_negative(whole(row) - peak), splat(T{0}));
    whole.store(power, row);
    return power;
  });
  for (Whole at{divide_up(seen, kLanes<T>) * kLanes<T>}; at.start < count; at.start += kLanes<T>)
    at.store(splat(T{0}), row);
  return hn::GetLane(total);
}

template <typename T>
HWY_INLINE void scale_row(T* row, std::int64_t count, T factor) {
  for_each_vector<T>(count, [&](auto at) REEL_LAMBDA { at.store(at(row) * splat(factor), row); });
}

template <typename T>
HWY_INLINE bool is_finite_row(const T* row, std::int64_t count) {
  Vec<T> zeros = splat(T{0});
  for_each_vector<T>(count,
                     [&](auto at) REEL_LAMBDA { zeros = hn::MulAdd(at(row), splat(T{0}), zeros); });
  return hn::AllFalse(Tag<T>(), hn::IsNaN(zeros));
}

// These multiply weights by dropout's factors.
struct NoDropout {
  template <typename V>
  HWY_INLINE V operator()(Whole /*at*/, V weights) const {
    return weights;
  }
};

template <typename T>
struct Dropout {
  const float* uniform;
  float rate;
  T factor;

  HWY_INLINE Vec<T> operator()(Whole at, Vec<T> weights) const {
    const auto is_kept = hn::Ge(load_as(Tag<T>(), at, uniform), splat<T>(rate));
    return weights * hn::IfThenElseZero(is_kept, splat(factor));
  }
};

// Makes the numbers of a draw as the rows of scores need them.
class DropoutRows {
 public:
  // Short rows follow one another in the draw, so several are made at once.
  static constexpr std::int64_t kAtLeast = 512;

  static std::int64_t bytes_for(std::int64_t keys) {
    return (std::max(keys, kAtLeast) + 3 * kUniformRun) * std::int64_t{sizeof(float)};
  }

  DropoutRows(const std::uint32_t* position, double rate, float* memory)
      : position_(position), rate_(rate), numbers_(memory) {}

  // For the `count` elements from `first` on.
  template <typename T>
  Dropout<T> factors(std::int64_t first, std::int64_t count) {
    if (first < first_ || first + count + kLanes<T> > end_) {
      first_ = first - first % kUniformRun;
      for (end_ = first_; end_ < first + std::max(count + kLanes<T>, kAtLeast); end_ += kUniformRun)
        uniform_run(position_, end_, numbers_ + (end_ - first_));
    }
    return {numbers_ + (first - first_), static_cast<float>(rate_),
            static_cast<T>(rate_ < 1 ? 1 / (1 - rate_) : 0)};
  }

  template <typename T>
  void apply(std::int64_t first, T* weights, std::int64_t count) {
    const Dropout<T> drop = factors<T>(first, count);
    for (Whole at{0}; at.start < count; at.start += kLanes<T>)
      at.store(drop(at, at(weights)), weights);
  }

 private:
  const std::uint32_t* position_;
  double rate_;
  float* numbers_;
  std::int64_t first_ = 0;
  std::int64_t end_ = 0;
};

// Takes what `exponentiate` left, its `factor`, and the gradients of the weights that met the
// values. Leaves those weights, and the gradients of the unscaled scores.
template <typename T, typename Drop>
void through_softmax(T* weights, T* slopes, std::int64_t count, T factor, T scale, Drop drop) {
  const Vec<T> mean = splat(factor) * row_sum<T>(count, [=](auto at) REEL_LAMBDA {
                        const Whole whole{at.start};
                        const Vec<T> weight = drop(whole, whole(weights));
                        // The slope of a hidden value may be NaN.
                        const Vec<T> term =
                            hn::IfThenZeroElse(hn::Eq(weight, splat(T{0})), weight * whole(slopes));
                        whole.store(term, slopes);
                        return term;
                      });
  for (Whole at{0}; at.start < count; at.start += kLanes<T>) {
    const Vec<T> weight = at(weights);
    at.store(hn::NegMulAdd(weight, mean, at(slopes)) * splat(factor * scale), slopes);
    at.store(drop(at, weight * splat(factor)), weights);
  }
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
