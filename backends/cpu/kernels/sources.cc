// Ops that make values from their attributes, or from a generator's position.

#include <cmath>
#include <numbers>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/kernels/philox.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

Ref<Kernel> make_scalar(const KernelCall& call) {
  return visit_real(call.result().dtype, [&]<typename T>() {
    const Scalar number = call.attributes.number(0);
    const T value =
        number.is_integer() ? static_cast<T>(number.integer()) : static_cast<T>(number.real());
    return make_kernel({1, 1},
                       [value](Buffers buffers, const Work&) { *as<T>(buffers[0]) = value; });
  });
}

Ref<Kernel> make_iota(const KernelCall& call) {
  const std::int64_t count = call.result().count();
  return visit_native(call.result().dtype, [&]<typename T>() {
    return make_range_kernel({count, 0.5 * static_cast<double>(count)},
                             [](Buffers buffers, std::int64_t begin, std::int64_t end) {
                               for (std::int64_t i = begin; i < end; ++i)
                                 as<T>(buffers[0])[i] = static_cast<T>(i);
                             });
  });
}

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

Ref<Kernel> make_draw(const KernelCall& call) {
  const std::int64_t count = call.result().count();
  const bool normal = &call.op == &kNormal;
  // Each position serves a part of the result, and a block may straddle several.
  const std::int64_t part = count / (call.input(0).count() / 4);
  return visit_float(call.result().dtype, [&]<typename T>() {
    constexpr std::int64_t kPerBlock = Block<T>().size();
    const Work work{divide_up(count, kPerBlock),
                    (normal ? 12.0 : 3.0) * static_cast<double>(count)};
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      const std::int64_t last = std::min(end * kPerBlock, count);
      for (std::int64_t at = begin * kPerBlock; at < last;) {
        const std::uint32_t* position = as<std::uint32_t>(buffers[0]) + 4 * (at / part);
        for (const std::int64_t stop = std::min((at / part + 1) * part, last); at < stop;) {
          Block<T> values = uniform_block<T>(position, at / kPerBlock);
          if (normal) make_normal<T>(values);
          const std::int64_t taken = std::min(stop - at, kPerBlock - at % kPerBlock);
          std::copy_n(values.begin() + at % kPerBlock, taken, as<T>(buffers[1]) + at);
          at += taken;
        }
      }
    });
  });
}

}  // namespace

void add_source_kernels(KernelTable& table) {
  table[kScalar] = {make_scalar};
  table[kIota] = {make_iota};
  table[kUniform] = {make_draw, KernelMaker::accepts_dense};
  table[kNormal] = {make_draw, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu
