#pragma once

#include "reel/backends/cpu/kernel.h"

namespace reel::internal::cpu {

// Runs an eager op. Each thread keeps the kernels that it made last, since making one costs
// several times as much as running it on a small tensor.
void run_eagerly(const KernelCall& call, Buffers buffers);

}  // namespace reel::internal::cpu
