#pragma once

#include "reel/backends/cpu/kernel.h"

namespace reel::internal::cpu {

// The kernel of any of the three convolutions, where each channel is a group and gives one channel.
// No operand is empty.
Ref<Kernel> make_depthwise_kernel(const KernelCall& call);

}  // namespace reel::internal::cpu
