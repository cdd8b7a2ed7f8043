#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "reel/backends/cpu/thread_pool.h"
#include "reel/core/base/counted.h"
#include "reel/core/ir/op.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal::cpu {

// The first element of each input of a kernel, and then of each result.
using Buffers = std::byte* const*;

template <typename T>
T* as(std::byte* data) {
  return reinterpret_cast<T*>(data);
}

// A kernel's work, as independent units. Shapes alone decide what a unit is, so results do not
// depend on which thread runs it.
struct Work {
  // Less than this is not worth handing to another core, which may be on another chiplet.
  static constexpr double kTaskNanoseconds = 16000;

  std::int64_t units;
  double nanoseconds;  // A rough time for all of them on one core.

  int tasks(int threads) const {
    if (threads == 1 || nanoseconds < 2 * kTaskNanoseconds) return 1;
    const auto most = static_cast<int>(
        std::min({static_cast<double>(units), nanoseconds / kTaskNanoseconds, 8.0 * threads}));
    return most > threads ? most / threads * threads : most;
  }

  // Calls `range(begin, end)` on ranges of units that together cover them all.
  template <typename Range>
  void run(const Range& range) const {
    const int count = nanoseconds < 2 * kTaskNanoseconds ? 1 : tasks(available_threads());
    if (count <= 1) return range(std::int64_t{0}, units);
    parallel_for(count, [&](int task) { range(units * task / count, units * (task + 1) / count); });
  }
};

// An op with all but its buffers resolved. Eager code and plans both keep theirs.
class Kernel : public Counted {
 public:
  virtual void run(Buffers buffers) const = 0;
  const Work& work() const { return work_; }

 protected:
  Work work_{};
};

// A kernel that calls `body(buffers, work)`.
template <typename Body>
Ref<Kernel> make_kernel(Work work, Body body) {
  struct Lambda final : Kernel {
    Lambda(Work estimate, Body function) : body(std::move(function)) { work_ = estimate; }
    void run(Buffers buffers) const override { body(buffers, work_); }
    Body body;
  };
  return make_ref<Lambda>(work, std::move(body));
}

// A kernel that calls `body(buffers, begin, end)` on ranges of units.
template <typename Body>
Ref<Kernel> make_range_kernel(Work work, Body body) {
  return make_kernel(work, [body = std::move(body)](Buffers buffers, const Work& split) {
    split.run([&](std::int64_t begin, std::int64_t end) { body(buffers, begin, end); });
  });
}

using LayoutRefs = SmallVector<const Layout*, 4>;

// What a kernel is made from. Offsets are already in the buffers' addresses, and count for nothing.
struct KernelCall {
  const Op& op;
  const Attributes& attributes;
  const LayoutRefs& inputs;
  const LayoutRefs& results;

  const Layout& input(std::size_t i) const { return *inputs[i]; }
  const Layout& result(std::size_t i = 0) const { return *results[i]; }

  // A rough time for the op's products, on one core.
  double product_nanoseconds() const;
};

// A sum runs through this many terms of a row, spread over its lanes, before pairing takes over.
inline constexpr std::int64_t kLongestRun = 4096;

// A tensor as rows along its last axis.
struct Rows {
  std::int64_t count;
  std::int64_t width;
  std::int64_t stride;  // From one row to the next.

  // Whether each row is dense, and the rows are evenly spaced.
  static bool suit(const Layout& layout);
  explicit Rows(const Layout& layout);

  // A unit to a row.
  Work work(double nanoseconds_per_element) const {
    return {count, nanoseconds_per_element * static_cast<double>(count * width) +
                       20 * static_cast<double>(count)};
  }

  template <typename T>
  T* row(std::byte* data, std::int64_t index) const {
    return as<T>(data) + index * stride;
  }
};

// The kernel of an op that is not a loop.
struct KernelMaker {
  Ref<Kernel> (*make)(const KernelCall& call) = nullptr;
  bool (*accepts)(std::size_t input, const Layout& layout) = accepts_rows;
  bool (*supports)(const Call& call) = supports_plain_dtypes;

  static bool supports_plain_dtypes(const Call& call) { return !call.needs_other_dtypes(); }
  static bool accepts_rows(std::size_t /*input*/, const Layout& layout) {
    return Rows::suit(layout);
  }
  static bool accepts_dense(std::size_t /*input*/, const Layout& layout) {
    return layout.is_dense();
  }
  static bool accepts_any(std::size_t /*input*/, const Layout& /*layout*/) { return true; }
};

using KernelTable = OpTable<KernelMaker>;

// One for each family of kernels.
void add_attention_kernels(KernelTable& table);
void add_convolution_kernels(KernelTable& table);
void add_copy_kernels(KernelTable& table);
void add_fourier_kernels(KernelTable& table);
void add_index_kernels(KernelTable& table);
void add_matrix_kernels(KernelTable& table);
void add_pool_kernels(KernelTable& table);
void add_product_kernels(KernelTable& table);
void add_quantized_kernels(KernelTable& table);
void add_random_kernels(KernelTable& table);
void add_routed_kernels(KernelTable& table);
void add_row_kernels(KernelTable& table);
void add_running_kernels(KernelTable& table);
void add_sort_kernels(KernelTable& table);
void add_source_kernels(KernelTable& table);
void add_update_kernels(KernelTable& table);

// Fills the call's results with zeros.
Ref<Kernel> make_zero_kernel(const KernelCall& call);

// `make<T>(call)` for the call's dtype, of an op that gives zeros if any input is empty.
template <typename Make>
Ref<Kernel> make_sum_of_products(const KernelCall& call, Make make) {
  const auto is_empty = [](const Layout* layout) { return layout->count() == 0; };
  if (std::ranges::any_of(call.inputs, is_empty)) return make_zero_kernel(call);
  return visit_float(call.result().dtype, make);
}

}  // namespace reel::internal::cpu
