#pragma once

#include <span>

#include "reel/backends/cpu/kernel.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal::cpu {

// Runs `program` over the call's inputs, which have been broadcast to one shape, and then stores
// the values that are `kept`, as a Step has them, or reduces them if the call's op is a reduction.
// Each op works through a tile that fits the first-level cache before the next op starts on it.
Ref<Kernel> make_loop_kernel(const KernelCall& call, std::span<const Instruction> program,
                             SmallVector<int, 2> kept = {});

// Copies between any two layouts of one shape.
Ref<Kernel> make_copy_kernel(const Layout& from, const Layout& to);

}  // namespace reel::internal::cpu
