// Ops that keep running totals: scans, and the sum of overlapping windows.

#include <algorithm>
#include <type_traits>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

template <bool kMultiplies>
Ref<Kernel> make_scan(const KernelCall& call) {
  const Rows in(call.input(0));
  return visit_native(call.result().dtype, [&]<typename T>() {
    // In f32 a long sum would stall once it outgrew its terms.
    using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;
    return make_range_kernel(in.work(1),
                             [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
                               for (std::int64_t row = begin; row < end; ++row) {
                                 const T* from = in.row<T>(buffers[0], row);
                                 T* to = as<T>(buffers[1]) + row * in.width;
                                 Total total = to[0] = from[0];
                                 for (std::int64_t i = 1; i < in.width; ++i) {
                                   total = kMultiplies ? wrapping_multiply<Total>(total, from[i])
                                                       : wrapping_add<Total>(total, from[i]);
                                   to[i] = static_cast<T>(total);
                                 }
                               }
                             });
  });
}

// The input is [units, size, count, inner], and the result [units, extent, inner].
Ref<Kernel> make_overlap_add(const KernelCall& call) {
  const Shape& shape = call.input(0).shape;
  const std::int64_t axis = call.attributes.integer(0);
  const std::int64_t extent = call.attributes.integer(1);
  const std::int64_t stride = call.attributes.integer(2);
  const std::int64_t dilation = call.attributes.integer(3);
  const std::int64_t size = shape[axis];
  const std::int64_t count = shape[axis + 1];
  const std::int64_t inner = element_count(sub_shape(shape, axis + 2, std::ssize(shape)));
  // With a stride of 1, the windows' positions follow one another and make one run.
  const std::int64_t runs = stride == 1 ? 1 : count;
  const std::int64_t length = count / runs * inner;
  const Work work{element_count(sub_shape(shape, 0, axis)),
                  0.5 * static_cast<double>(call.input(0).count())};
  return visit_float(call.result().dtype, [&]<typename T>() {
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      const T* from = as<T>(buffers[0]) + begin * size * count * inner;
      for (std::int64_t unit = begin; unit < end; ++unit) {
        T* sums = as<T>(buffers[1]) + unit * extent * inner;
        std::fill_n(sums, extent * inner, T{0});
        for (std::int64_t position = 0; position < size; ++position) {
          for (std::int64_t run = 0; run < runs; ++run, from += length) {
            T* to = sums + (run * stride + position * dilation) * inner;
            std::transform(to, to + length, from, to, std::plus());
          }
        }
      }
    });
  });
}

}  // namespace

void add_running_kernels(KernelTable& table) {
  table[kCumsum] = {make_scan<false>};
  table[kCumprod] = {make_scan<true>};
  table[kOverlapAdd] = {make_overlap_add, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu
