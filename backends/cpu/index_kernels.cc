// Ops that make or follow indices along the last axis.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reel/backends/cpu/kernel.h"
#include "reel/core/primitives.h"
#include "reel/core/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

template <typename T>
bool is_above(T a, T b) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(a)) return !std::isnan(b);
  }
  return a > b;
}

// Keeps the best k so far in a heap, whose top is the one that the next candidate has to beat.
template <typename T>
void find_top(const T* row, std::int32_t width, bool largest, std::span<std::int32_t> top) {
  const auto precedes = [&](std::int32_t i, std::int32_t j) {
    if (is_above(row[i], row[j])) return largest;
    return is_above(row[j], row[i]) ? !largest : i < j;
  };
  std::iota(top.begin(), top.end(), 0);
  std::make_heap(top.begin(), top.end(), precedes);
  for (auto i = static_cast<std::int32_t>(top.size()); i < width && !top.empty(); ++i) {
    if (!precedes(i, top.front())) continue;
    std::pop_heap(top.begin(), top.end(), precedes);
    top.back() = i;
    std::push_heap(top.begin(), top.end(), precedes);
  }
  std::sort_heap(top.begin(), top.end(), precedes);
}

Ref<Kernel> make_top_indices(const KernelCall& call) {
  const Rows in(call.input(0));
  const Rows out(call.result());
  const bool largest = call.attributes.flag(1);
  return visit_dtype(call.input(0).dtype, [&]<typename T>() {
    return make_range_kernel(
        in.work(5), [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            find_top(in.row<T>(buffers[0], row), static_cast<std::int32_t>(in.width), largest,
                     std::span(out.row<std::int32_t>(buffers[1], row), out.width));
          }
        });
  });
}

// Reads indices of any integer dtype as positions on an axis of `extent`.
class Indices {
 public:
  Indices(const KernelCall& call, std::int64_t extent)
      : op_(call.op.name),
        rows_(call.input(1)),
        extent_(extent),
        read_(visit_dtype(call.input(1).dtype, []<typename T>() -> Read {
          return [](std::byte* data, std::int64_t i) {
            return static_cast<std::int64_t>(as<T>(data)[i]);
          };
        })) {}

  std::int64_t position(std::byte* data, std::int64_t row, std::int64_t column) const {
    const std::int64_t index = read_(data, row * rows_.stride + column);
    if (index < -extent_ || index >= extent_) {
      fail(ErrorKind::kIndex, op_, ": index ", index, " is out of range for an axis of extent ",
           extent_);
    }
    return index < 0 ? index + extent_ : index;
  }

 private:
  using Read = std::int64_t (*)(std::byte*, std::int64_t);

  std::string_view op_;
  Rows rows_;
  std::int64_t extent_;
  Read read_;
};

Ref<Kernel> make_gather(const KernelCall& call) {
  const Rows in(call.input(0));
  const Rows out(call.result());
  const Indices indices(call, in.width);
  return visit_dtype(call.result().dtype, [&]<typename T>() {
    return make_range_kernel(
        out.work(2), [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            for (std::int64_t i = 0; i < out.width; ++i) {
              out.row<T>(buffers[2], row)[i] =
                  in.row<T>(buffers[0], row)[indices.position(buffers[1], row, i)];
            }
          }
        });
  });
}

Ref<Kernel> make_scatter_add(const KernelCall& call) {
  const Rows in(call.input(0));
  const Rows out(call.result());
  const Indices indices(call, out.width);
  return visit_float(call.result().dtype, [&]<typename T>() {
    return make_range_kernel(
        in.work(3), [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            T* sums = out.row<T>(buffers[2], row);
            std::fill_n(sums, out.width, T{0});
            for (std::int64_t i = 0; i < in.width; ++i) {
              sums[indices.position(buffers[1], row, i)] += in.row<T>(buffers[0], row)[i];
            }
          }
        });
  });
}

}  // namespace

void add_index_kernels(KernelTable& table) {
  table[kTopIndices] = {make_top_indices};
  table[kGather] = {make_gather};
  table[kScatterAdd] = {make_scatter_add};
}

}  // namespace reel::internal::cpu
