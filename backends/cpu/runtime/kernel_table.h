#pragma once

#include "reel/backends/cpu/kernel.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal::cpu {

// The maker of an op's kernel. Null if it has none, or is a fused loop.
const KernelMaker* kernel_maker(const Op& op);

// The kernel of an op that has a maker.
Ref<Kernel> make_op_kernel(const KernelCall& call);

// The kernel of any step.
Ref<Kernel> make_step_kernel(const Step& step);

}  // namespace reel::internal::cpu
