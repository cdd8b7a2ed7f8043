// The AdamW update, in one pass over the weight and its moments.

#include "reel/graph/fused/adamw.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/adamw.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

using In = AdamWInput;

constexpr std::int64_t kDenseUnit = 4096;
constexpr double kNanosecondsEach = 0.45;

// What the moments are divided by at a step, to correct for their start at zero.
struct Biases {
  double beta1;
  double beta2;
  std::int32_t step;
  double of_mean;
  double of_root;

  // The powers take longer than the update of a small parameter, and the next parameter nearly
  // always wants the same ones.
  static const Biases& at(double beta1, double beta2, std::int32_t step) {
    static constinit thread_local Biases last{};
    if (last.step != step || last.beta1 != beta1 || last.beta2 != beta2)
      last = {beta1, beta2, step, 1 - std::pow(beta1, step), std::sqrt(1 - std::pow(beta2, step))};
    return last;
  }
};

// The settings of one step, with both bias corrections folded into `rate` and `epsilon`.
template <typename T>
struct Coefficients {
  T beta1;
  T beta2;
  T decay;
  T coupled_decay;
  T rate;
  T epsilon;

  Coefficients(Buffers buffers, std::int32_t step, bool is_coupled)
      : beta1(*as<T>(buffers[In::kBeta1])), beta2(*as<T>(buffers[In::kBeta2])) {
    const auto setting = [&](int input) -> double { return *as<T>(buffers[input]); };
    const Biases& biases = Biases::at(beta1, beta2, step);
    const double weight_decay = setting(In::kWeightDecay);
    decay = static_cast<T>(is_coupled ? 1 : 1 - setting(In::kLearningRate) * weight_decay);
    coupled_decay = static_cast<T>(is_coupled ? weight_decay : 0);
    rate = static_cast<T>(setting(In::kLearningRate) * biases.of_root / biases.of_mean);
    epsilon = static_cast<T>(setting(In::kEpsilon) * biases.of_root);
  }
};

// A unit of work is kDenseUnit elements, or one row of an outer product.
template <typename T, bool kOuter>
struct AdamW {
  static constexpr int kFirstResult = kOuter ? In::kRow + 1 : In::kGradient + 1;

  std::int64_t count;
  std::int64_t width;
  bool is_coupled;

  template <bool kDecaysGradient>
  void update(Buffers buffers, const Coefficients<T>& c, std::int64_t begin,
              std::int64_t end) const {
    const Vec<T> beta1 = splat(c.beta1);
    const Vec<T> beta2 = splat(c.beta2);
    const Vec<T> rest1 = splat(1 - c.beta1);
    const Vec<T> rest2 = splat(1 - c.beta2);
    const Vec<T> decay = splat(c.decay);
    const Vec<T> coupled_decay = splat(c.coupled_decay);
    const Vec<T> rate = splat(c.rate);
    const Vec<T> epsilon = splat(c.epsilon);
    for (std::int64_t row = begin; row < end; ++row) {
      const auto at_row = [&](int buffer) { return as<T>(buffers[buffer]) + row * width; };
      const T* weight = at_row(In::kWeight);
      const T* mean = at_row(In::kMean);
      const T* square = at_row(In::kSquare);
      T* new_weight = at_row(kFirstResult + In::kWeight);
      T* new_mean = at_row(kFirstResult + In::kMean);
      T* new_square = at_row(kFirstResult + In::kSquare);
      const T* gradient = kOuter ? as<T>(buffers[In::kRow]) : at_row(In::kGradient);
      const Vec<T> factor = splat(kOuter ? as<T>(buffers[In::kColumn])[row] : T{1});
      for_each_vector<T>(std::min(width, count - row * width), [&](auto at) REEL_LAMBDA {
        const Vec<T> old = at(weight);
        Vec<T> g = kOuter ? at(gradient) * factor : at(gradient);
        if constexpr (kDecaysGradient) g = hn::MulAdd(coupled_decay, old, g);
        const Vec<T> m = hn::MulAdd(beta1, at(mean), rest1 * g);
        const Vec<T> v = hn::MulAdd(beta2, at(square), rest2 * g * g);
        const Vec<T> w = hn::NegMulAdd(rate, m / (hn::Sqrt(v) + epsilon), decay * old);
        at.store(m, new_mean);
        at.store(v, new_square);
        at.store(w, new_weight);
      });
    }
  }

  void keep_all(Buffers buffers) const {
    for (const int i : {In::kWeight, In::kMean, In::kSquare, In::kStep}) {
      const std::size_t bytes = i == In::kStep ? sizeof(std::int32_t) : count * sizeof(T);
      if (bytes > 0) std::memmove(buffers[kFirstResult + i], buffers[i], bytes);
    }
  }

  void operator()(Buffers buffers, const Work& work) const {
    if (!*as<bool>(buffers[In::kEnabled])) return keep_all(buffers);
    // The count stops at its largest value, long after the corrections have reached 1.
    const std::int32_t step = std::min(*as<std::int32_t>(buffers[In::kStep]),
                                       std::numeric_limits<std::int32_t>::max() - 1) +
                              1;
    const Coefficients<T> coefficients(buffers, step, is_coupled);
    // A decay of 0 is left out, since a weight may be infinite.
    const auto rule =
        coefficients.coupled_decay != 0 ? &AdamW::update<true> : &AdamW::update<false>;
    work.run([&](std::int64_t begin, std::int64_t end) {
      (this->*rule)(buffers, coefficients, begin, end);
    });
    *as<std::int32_t>(buffers[kFirstResult + In::kStep]) = step;
  }
};

template <bool kOuter>
Ref<Kernel> make_adamw(const KernelCall& call) {
  const Layout& weight = call.input(In::kWeight);
  const std::int64_t width = kOuter ? std::max<std::int64_t>(weight.shape[1], 1) : kDenseUnit;
  const Work work{divide_up(weight.count(), width),
                  50 + kNanosecondsEach * static_cast<double>(weight.count())};
  return visit_float(weight.dtype, [&]<typename T>() {
    return make_kernel(work, AdamW<T, kOuter>{weight.count(), width, call.attributes.flag(0)});
  });
}

}  // namespace

void add_updates(KernelTable& table) {
  table[kAdamW] = {make_adamw<false>, KernelMaker::accepts_dense};
  table[kAdamWOuter] = {make_adamw<true>, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_update_kernels(KernelTable& table) { REEL_DISPATCH(add_updates)(table); }

}  // namespace reel::internal::cpu
#endif
