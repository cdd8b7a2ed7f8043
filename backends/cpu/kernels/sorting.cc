// The positions of the largest or smallest elements of each row, in order.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "reel/backends/cpu/kernel.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

template <typename T>
bool is_above(T a, T b) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(a)) return !std::isnan(b);
  }
  return a > b;
}

template <typename T>
void find_top(const T* row, std::int32_t width, bool largest, std::span<std::int32_t> top) {
  const auto precedes = [&](std::int32_t i, std::int32_t j) {
    if (is_above(row[i], row[j])) return largest;
    return is_above(row[j], row[i]) ? !largest : i < j;
  };
  std::iota(top.begin(), top.end(), 0);
  if (top.size() == 1) {
    for (std::int32_t i = 1; i < width; ++i) top[0] = precedes(i, top[0]) ? i : top[0];
    return;
  }
  // The best so far are a heap, whose top is the one that the next candidate has to beat.
  if (std::ssize(top) < width) std::make_heap(top.begin(), top.end(), precedes);
  for (auto i = static_cast<std::int32_t>(top.size()); i < width; ++i) {
    if (!precedes(i, top.front())) continue;
    std::pop_heap(top.begin(), top.end(), precedes);
    top.back() = i;
    std::push_heap(top.begin(), top.end(), precedes);
  }
  std::sort(top.begin(), top.end(), precedes);
}

Ref<Kernel> make_top_indices(const KernelCall& call) {
  const Rows in(call.input(0));
  const Rows out(call.result());
  const bool largest = call.attributes.flag(1);
  const Work work = in.work(2 + 4 * std::log2(out.width));
  return visit_native(call.input(0).dtype, [&]<typename T>() {
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        find_top(in.row<T>(buffers[0], row), static_cast<std::int32_t>(in.width), largest,
                 std::span(out.row<std::int32_t>(buffers[1], row), out.width));
      }
    });
  });
}

}  // namespace

void add_sort_kernels(KernelTable& table) { table[kTopIndices] = {make_top_indices}; }

}  // namespace reel::internal::cpu
