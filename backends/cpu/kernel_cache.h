#pragma once

#include "reel/backends/cpu/kernel.h"

namespace reel::internal::cpu {

// The kernel for an eager op. Each thread keeps those that it made last, since making one costs
// several times as much as running it on a small tensor.
Ref<Kernel> eager_kernel(const KernelCall& call);

}  // namespace reel::internal::cpu
