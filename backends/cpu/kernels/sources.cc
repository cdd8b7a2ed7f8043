// Ops that make values from their attributes.

#include "reel/backends/cpu/kernel.h"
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

}  // namespace

void add_source_kernels(KernelTable& table) {
  table[kScalar] = {make_scalar};
  table[kIota] = {make_iota};
}

}  // namespace reel::internal::cpu
