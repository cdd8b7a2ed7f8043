#pragma once

#include <optional>

#include "reel/backends/vulkan/codegen/loop_text.h"

namespace reel::internal::vulkan {

// How an op becomes launches.
struct Kernel {
  void (*add)(LaunchList& list, const FusedStep& step) = nullptr;
  // Whether it takes a call. Without this it takes all that need no other dtypes.
  bool (*supports)(const Call& call, const Features& features) = nullptr;
  // Whether it runs an epilogue, and whether one of its inputs gains from a prologue.
  bool takes_epilogue = false;
  bool (*takes_prologue)(const Step& step, std::size_t input, const Features& features) = nullptr;
  // Otherwise it reads any layout.
  bool needs_dense_inputs = false;
};
using KernelTable = OpTable<Kernel>;

// Null if the op has none.
const Kernel* find_kernel(const Op& op);
bool supports(const Call& call, const Features& features);

// Throws kDevice if the device lacks a feature that the step needs.
void add_launches(LaunchList& list, const FusedStep& step);

// One for each family of kernels.
void add_attention_kernels(KernelTable& table);
void add_convolution_kernels(KernelTable& table);
void add_copy_kernels(KernelTable& table);
void add_factor_kernels(KernelTable& table);
void add_fourier_kernels(KernelTable& table);
void add_index_kernels(KernelTable& table);
void add_pool_kernels(KernelTable& table);
void add_product_kernels(KernelTable& table);
void add_quantized_kernels(KernelTable& table);
void add_routed_kernels(KernelTable& table);
void add_row_kernels(KernelTable& table);
void add_running_kernels(KernelTable& table);
void add_scatter_kernels(KernelTable& table);
void add_small_matrix_kernels(KernelTable& table);
void add_sort_kernels(KernelTable& table);
void add_source_kernels(KernelTable& table);
void add_update_kernels(KernelTable& table);

// The kernel of every elementwise program and reduction.
void add_loop(LaunchList& list, const FusedStep& step);

// Copies `from`, or writes zeros, to an operand of any layout.
void add_copy(LaunchList& list, const Operand& from, const Operand& to);
void add_zeros(LaunchList& list, const Operand& to);

// Reduces the first value that `loop` keeps. It ignores the loop's results.
void add_reduction(LaunchList& list, const Step& loop, const Finish& finish);

// Sums `x` over the sorted `axes`.
void add_sum(LaunchList& list, const Operand& x, const Shape& axes, const Finish& finish);
// Adds up the parts of a result that several workgroups made, which follow one another in scratch.
void add_parts(LaunchList& list, const Operand& parts, const Finish& finish);

// The positions of the `k` smallest elements of each row, or largest, in order. Ties keep theirs.
void add_sort(LaunchList& list, const Operand& rows, std::int64_t k, bool largest,
              const Operand& result);

// `lu` of matrices that one thread can hold, if these are such.
bool try_small_lu(LaunchList& list, const Step& step);

// Attention of a few queries to a cache of keys, which costs only the keys that they see.
bool attends_to_cache(const Call& call, const Features& features);
void add_cache_attention(LaunchList& list, const Step& step);

// The indices as positions below `extent` in i32, or -1 for a bad one. That is reported in the name
// of `op`, unless it is null.
Operand add_places(LaunchList& list, const Op* op, const Operand& indices, std::int64_t extent);

}  // namespace reel::internal::vulkan
