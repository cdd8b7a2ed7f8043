#pragma once

#include <optional>

#include "reel/backends/vulkan/codegen/launch.h"

namespace reel::internal::vulkan {

bool has_kernel(const Op& op);

// Throws kDevice if the device lacks a feature that the step needs. Every kernel reads any layout.
void add_launches(LaunchList& list, const Step& step);

using Kernel = void (*)(LaunchList& list, const Step& step);
using KernelTable = OpTable<Kernel>;

// One for each family of kernels.
void add_copy_kernels(KernelTable& table);
void add_index_kernels(KernelTable& table);
void add_product_kernels(KernelTable& table);
void add_row_kernels(KernelTable& table);
void add_sort_kernels(KernelTable& table);
void add_source_kernels(KernelTable& table);
void add_update_kernels(KernelTable& table);

// The kernel of every elementwise program and reduction.
void add_loop(LaunchList& list, const Step& step);

// The second of those. It may add `addend`, which has the shape of its result.
void add_reduction(LaunchList& list, const Step& step, const std::optional<Operand>& addend = {});

// Sums `x` over the sorted `axes`.
void add_sum(LaunchList& list, const Operand& x, const Shape& axes, const Operand& result,
             const std::optional<Operand>& addend = {});

// The positions of the `k` smallest elements of each row, or largest, in order. Ties keep theirs.
void add_sort(LaunchList& list, const Operand& rows, std::int64_t k, bool largest,
              const Operand& result);

}  // namespace reel::internal::vulkan
