#pragma once

#include "reel/backends/cpu/kernel.h"

namespace reel::internal::cpu {

// The kernel of any of the three convolutions of one group, if its weight is small enough to be
// packed whole. Otherwise, and for a transposed one with strides, it is null. No operand is empty.
Ref<Kernel> try_direct_convolution(const KernelCall& call);

}  // namespace reel::internal::cpu
