// Softmax and layer norm: a few passes over each row, while it is in the first-level cache.

#include <algorithm>
#include <cmath>
#include <limits>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/rows.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/kernels/row_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// The mean and the spread of a row. With `kCareful` they are taken as core/ops/statistics/moments.h
// takes them: of the distances from the first element, times a scale that keeps their squares in
// range.
template <typename T, bool kCareful>
class Moments {
 public:
  // Two passes: the one-pass formula cancels to a negative variance when the mean is large.
  HWY_INLINE Moments(const T* x, std::int64_t width, T epsilon, T scale = 1)
      : scale_(splat(scale)), first_(splat(kCareful ? x[0] * scale : 0)) {
    const auto count = static_cast<T>(width);
    mean_ = row_sum<T>(width, [x, *this](auto at) REEL_LAMBDA { return distance(at(x)); }) /
            splat(count);
    const Vec<T> squares = row_sum<T>(width, [x, *this](auto at) REEL_LAMBDA {
      const Vec<T> deviation = distance(at(x)) - mean_;
      return deviation * deviation;
    });
    variance_ = hn::GetLane(squares) / count;
    spread_ = variance_ + epsilon * scale * scale;
    inverse_root_ = splat(1 / std::sqrt(spread_));
  }

  HWY_INLINE bool is_in_range() const {
    return spread_ >= std::numeric_limits<T>::min() * 0x1p30F && std::isfinite(spread_);
  }
  // Whether the mean is so small that its rounding is nothing beside the deviation.
  HWY_INLINE bool is_centered() const {
    const T mean = hn::GetLane(mean_);
    return mean * mean <= 64 * variance_;
  }

  HWY_INLINE Vec<T> standardize(Vec<T> x) const { return (distance(x) - mean_) * inverse_root_; }
  HWY_INLINE Vec<T> inverse_deviation() const { return inverse_root_ * scale_; }

 private:
  HWY_INLINE Vec<T> distance(Vec<T> x) const {
    return kCareful ? hn::MulSub(x, scale_, first_) : x;
  }

  Vec<T> scale_;
  Vec<T> first_;
  Vec<T> mean_ = splat(T{0});
  Vec<T> inverse_root_ = splat(T{0});
  T variance_ = 0;
  T spread_ = 0;  // The variance plus epsilon.
};

template <typename T>
HWY_NOINLINE Moments<T, true> careful_moments(const T* x, std::int64_t width, T epsilon) {
  if (const Moments<T, true> unscaled(x, width, epsilon); unscaled.is_in_range()) return unscaled;
  T farthest = 0;
  for (std::int64_t i = 0; i < width; ++i)
    farthest = std::max(farthest, std::abs(x[i] / 2 - x[0] / 2));
  // A power of two, so that scaling is exact.
  constexpr int kWidest = std::numeric_limits<T>::max_exponent - 8;
  const int exponent = farthest > 0 ? std::clamp(std::ilogb(farthest), -kWidest, kWidest) : 0;
  return {x, width, epsilon, std::ldexp(T{1}, -exponent)};
}

// Calls `use` with the plain moments of a row where those are right, and else with careful ones.
template <typename T, typename Use>
HWY_INLINE void with_moments(const T* x, std::int64_t width, T epsilon, Use use) {
  const Moments<T, false> plain(x, width, epsilon);
  if (plain.is_in_range() && plain.is_centered()) [[likely]] {
    use(plain);
  } else if (width > 0) {
    use(careful_moments(x, width, epsilon));
  }
}

template <typename T>
HWY_INLINE void layer_norm_row(const T* x, const T* weight, const T* bias, T* y, std::int64_t width,
                               T epsilon) {
  with_moments(x, width, epsilon, [=](const auto& moments) REEL_LAMBDA {
    for_each_vector<T>(width, [&](auto at) REEL_LAMBDA {
      at.store(hn::MulAdd(moments.standardize(at(x)), at(weight), at(bias)), y);
    });
  });
}

// Writes the row's gradient, and adds to those of the weight and the bias.
template <typename T>
void layer_norm_backward_row(const T* x, const T* weight, const T* dy, T* dx, T* dweight, T* dbias,
                             std::int64_t width, T epsilon) {
  const Vec<T> count = splat(static_cast<T>(width));
  const Vec<T> shift =
      row_sum<T>(width, [=](auto at) REEL_LAMBDA { return at(dy) * at(weight); }) / count;
  with_moments(x, width, epsilon, [=](const auto& moments) REEL_LAMBDA {
    const auto tilt = [=](auto at)
                          REEL_LAMBDA { return at(dy) * at(weight) * moments.standardize(at(x)); };
    const Vec<T> slope = row_sum<T>(width, tilt) / count;
    const Vec<T> inverse_deviation = moments.inverse_deviation();
    for_each_vector<T>(width, [&](auto at) REEL_LAMBDA {
      const Vec<T> unit = moments.standardize(at(x));
      const Vec<T> incoming = at(dy);
      at.store(
          hn::NegMulAdd(unit, slope, hn::MulSub(incoming, at(weight), shift)) * inverse_deviation,
          dx);
      at.store(hn::MulAdd(incoming, unit, at(dweight)), dweight);
      at.store(incoming + at(dbias), dbias);
    });
  });
}

template <bool kLog>
Ref<Kernel> make_softmax(const KernelCall& call) {
  const Rows in(call.input(0));
  return visit_float(call.result().dtype, [&]<typename T>() {
    return make_range_kernel(in.work(1),
                             [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
                               for (std::int64_t row = begin; row < end; ++row) {
                                 softmax_row<T, kLog>(in.row<T>(buffers[0], row),
                                                      as<T>(buffers[1]) + row * in.width, in.width);
                               }
                             });
  });
}

Ref<Kernel> make_layer_norm(const KernelCall& call) {
  const Rows in(call.input(0));
  return visit_float(call.result().dtype, [&]<typename T>() {
    const auto epsilon = static_cast<T>(call.attributes.real(0));
    return make_range_kernel(
        in.work(0.2), [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            layer_norm_row(in.row<T>(buffers[0], row), as<T>(buffers[1]), as<T>(buffers[2]),
                           as<T>(buffers[3]) + row * in.width, in.width, epsilon);
          }
        });
  });
}

// The rows go in groups, each of which sums the gradients of the weight and bias on its own: the
// first into the results, and the others into scratch memory, from where they are then added.
template <typename T>
struct LayerNormBackward {
  Rows x;
  Rows dy;
  T epsilon;

  std::int64_t groups() const {
    constexpr std::int64_t kGroupElements = 16384;
    const std::int64_t room = kScratchBytes / std::max<std::int64_t>(2 * x.width * sizeof(T), 1);
    return std::max<std::int64_t>(std::min({x.count * x.width / kGroupElements, x.count, room}), 1);
  }

  void operator()(Buffers buffers, const Work& work) const {
    T* const scratch = work.units > 1 ? as<T>(thread_scratch()) : nullptr;
    const auto sums = [&](std::int64_t group, int which) {
      return group == 0 ? as<T>(buffers[4 + which]) : scratch + (2 * group + which) * x.width;
    };
    work.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group) {
        std::fill_n(sums(group, 0), x.width, T{0});
        std::fill_n(sums(group, 1), x.width, T{0});
        for (std::int64_t row = x.count * group / work.units;
             row < x.count * (group + 1) / work.units; ++row) {
          layer_norm_backward_row(x.row<T>(buffers[0], row), as<T>(buffers[1]),
                                  dy.row<T>(buffers[2], row), as<T>(buffers[3]) + row * x.width,
                                  sums(group, 0), sums(group, 1), x.width, epsilon);
        }
      }
    });
    for (std::int64_t group = 1; group < work.units; ++group) {
      for (const int which : {0, 1}) {
        std::transform(sums(0, which), sums(0, which) + x.width, sums(group, which), sums(0, which),
                       std::plus());
      }
    }
  }
};

Ref<Kernel> make_layer_norm_backward(const KernelCall& call) {
  return visit_float(call.result().dtype, [&]<typename T>() {
    const LayerNormBackward<T> body{Rows(call.input(0)), Rows(call.input(2)),
                                    static_cast<T>(call.attributes.real(0))};
    return make_kernel({body.groups(), body.x.work(0.6).nanoseconds}, body);
  });
}

}  // namespace

void add_rows(KernelTable& table) {
  table[kSoftmax] = {make_softmax<false>};
  table[kLogSoftmax] = {make_softmax<true>};
  table[kLayerNorm] = {make_layer_norm};
  table[kLayerNormBackward] = {make_layer_norm_backward};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_row_kernels(KernelTable& table) { REEL_DISPATCH(add_rows)(table); }

}  // namespace reel::internal::cpu
#endif
