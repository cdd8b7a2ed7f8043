// Uniform and normal numbers, from a generator's position.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/kernels/philox.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/random.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/kernels/uniform-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// One block of Philox gives four f32 or two f64, each from the top bits of its share.
template <typename T>
using Block = std::array<T, 16 / sizeof(T)>;

template <typename T>
Block<T> uniform_block(const std::uint32_t* position, std::uint64_t block) {
  const auto words = philox({static_cast<std::uint32_t>(block),
                             static_cast<std::uint32_t>(block >> 32), position[2], position[3]},
                            {position[0], position[1]});
  Block<T> values{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if constexpr (std::is_same_v<T, float>) {
      values[i] = static_cast<float>(words[i] >> 8) * 0x1p-24F;
    } else {
      values[i] =
          static_cast<double>((std::uint64_t{words[2 * i]} << 32 | words[2 * i + 1]) >> 11) *
          0x1p-53;
    }
  }
  return values;
}

// Box and Muller's transform, on each pair.
template <typename T>
void make_normal(Block<T>& values) {
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(1 - values[i]));
    const T angle = 2 * std::numbers::pi_v<T> * values[i + 1];
    values[i] = radius * std::cos(angle);
    values[i + 1] = radius * std::sin(angle);
  }
}

// Elements `at` to `stop` of a draw.
template <typename T>
void fill(const std::uint32_t* position, bool normal, std::int64_t at, std::int64_t stop,
          T* result) {
  constexpr std::int64_t kPerBlock = Block<T>().size();
  while (at < stop) {
    if constexpr (std::is_same_v<T, float>) {
      for (; !normal && at % kUniformRun == 0 && at + kUniformRun <= stop; at += kUniformRun)
        uniform_run(position, at, result + at);
    }
    Block<T> values = uniform_block<T>(position, at / kPerBlock);
    if (normal) make_normal<T>(values);
    const std::int64_t taken = std::min(stop - at, kPerBlock - at % kPerBlock);
    std::copy_n(values.begin() + at % kPerBlock, taken, result + at);
    at += taken;
  }
}

Ref<Kernel> make_draw(const KernelCall& call) {
  const std::int64_t count = call.result().count();
  const bool normal = &call.op == &kNormal;
  // Each position serves a part of the result, and a block may straddle several.
  const std::int64_t part = count / (call.input(0).count() / 4);
  return visit_float(call.result().dtype, [&]<typename T>() {
    constexpr std::int64_t kPerBlock = Block<T>().size();
    const Work work{divide_up(count, kPerBlock),
                    (normal ? 12.0 : 1.0) * static_cast<double>(count)};
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      const std::int64_t last = std::min(end * kPerBlock, count);
      for (std::int64_t at = begin * kPerBlock; at < last;) {
        const std::int64_t stop = std::min((at / part + 1) * part, last);
        fill(as<std::uint32_t>(buffers[0]) + 4 * (at / part), normal, at, stop, as<T>(buffers[1]));
        at = stop;
      }
    });
  });
}

}  // namespace

void add_draws(KernelTable& table) {
  table[kUniform] = {make_draw, KernelMaker::accepts_dense};
  table[kNormal] = {make_draw, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_random_kernels(KernelTable& table) { REEL_DISPATCH(add_draws)(table); }

}  // namespace reel::internal::cpu
#endif
