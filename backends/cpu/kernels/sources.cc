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
  return visit_float(call.result().dtype, [&]<typename T>() {
    constexpr std::int64_t kPerBlock = Block<T>().size();
    const Work work{divide_up(count, kPerBlock),
                    (normal ? 12.0 : 3.0) * static_cast<double>(count)};
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block) {
        Block<T> values = uniform_block<T>(as<std::uint32_t>(buffers[0]), block);
        if (normal) make_normal<T>(values);
        const std::int64_t start = block * kPerBlock;
        std::copy_n(values.begin(), std::min(count - start, std::int64_t{kPerBlock}),
                    as<T>(buffers[1]) + start);
      }
    });
  });
}

}  // namespace

void add_source_kernels(KernelTable& table) {
  table[kScalar] = {make_scalar};
  table[kIota] = {make_iota};
  table[kUniform] = {make_draw};
  table[kNormal] = {make_draw};
}

}  // namespace reel::internal::cpu
