// Softmax and layer norm: a few passes over each row, while it is in the first-level cache.

#include <algorithm>
#include <cmath>
#include <limits>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/primitives.h"
#include "reel/core/visit_dtype.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/row_kernels.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/row_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// The mean and the spread of a row, as core/ops/moments.h takes them: of the distances from its
// first element, and scaled where their squares would leave the dtype's range.
template <typename T>
class Moments {
 public:
  HWY_INLINE Moments(const T* x, std::int64_t width, T epsilon) {
    constexpr T kLeastSpread = std::numeric_limits<T>::min() * 0x1p30F;
    T spread = measure(x, width, epsilon, 1);
    if (!(spread >= kLeastSpread && std::isfinite(spread))) [[unlikely]]
      spread = measure(x, width, epsilon, scale_for(x, width));
    inverse_root_ = splat(1 / std::sqrt(spread));
  }

  HWY_INLINE Vec<T> standardize(Vec<T> x) const { return (distance(x) - mean_) * inverse_root_; }
  HWY_INLINE Vec<T> inverse_deviation() const { return inverse_root_ * scale_; }

 private:
  HWY_INLINE Vec<T> distance(Vec<T> x) const { return hn::MulSub(x, scale_, first_); }

  // Returns the variance plus epsilon, times the square of `scale`. It makes two passes: the
  // one-pass formula cancels to a negative variance when the mean is large.
  HWY_INLINE T measure(const T* x, std::int64_t width, T epsilon, T scale) {
    const auto count = static_cast<T>(width);
    scale_ = splat(scale);
    first_ = splat(width > 0 ? x[0] * scale : 0);
    mean_ = row_sum<T>(width, [x, *this](auto at) REEL_LAMBDA { return distance(at(x)); }) /
            splat(count);
    const Vec<T> squares = row_sum<T>(width, [x, *this](auto at) REEL_LAMBDA {
      const Vec<T> deviation = distance(at(x)) - mean_;
      return deviation * deviation;
    });
    return hn::GetLane(squares) / count + epsilon * scale * scale;
  }

  // A power of two, so that scaling is exact.
  static HWY_NOINLINE T scale_for(const T* x, std::int64_t width) {
    T farthest = 0;
    for (std::int64_t i = 0; i < width; ++i)
      farthest = std::max(farthest, std::abs(x[i] / 2 - x[0] / 2));
    if (farthest == 0) return 1;
    constexpr int kWidest = std::numeric_limits<T>::max_exponent - 8;
    return std::ldexp(T{1}, -std::clamp(std::ilogb(farthest), -kWidest, kWidest));
  }

  Vec<T> scale_;
  Vec<T> first_;
  Vec<T> mean_ = splat(T{0});
  Vec<T> inverse_root_ = splat(T{0});
};

template <typename T>
void layer_norm_row(const T* x, const T* weight, const T* bias, T* y, std::int64_t width,
                    T epsilon) {
  const Moments<T> moments(x, width, epsilon);
  for_each_vector<T>(width, [&](auto at) REEL_LAMBDA {
    at.store(hn::MulAdd(moments.standardize(at(x)), at(weight), at(bias)), y);
  });
}

// Writes the row's gradient, and adds to those of the weight and the bias.
template <typename T>
void layer_norm_backward_row(const T* x, const T* weight, const T* dy, T* dx, T* dweight, T* dbias,
                             std::int64_t width, T epsilon) {
  const Moments<T> moments(x, width, epsilon);
  const Vec<T> count = splat(static_cast<T>(width));
  const Vec<T> shift =
      row_sum<T>(width, [=](auto at) REEL_LAMBDA { return at(dy) * at(weight); }) / count;
  const Vec<T> slope = row_sum<T>(width,
                                  [=](auto at) REEL_LAMBDA {
                                    return at(dy) * at(weight) * moments.standardize(at(x));
                                  }) /
                       count;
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
