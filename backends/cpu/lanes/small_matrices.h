#pragma once

#include "reel/backends/cpu/kernel.h"

// Kernels for batches of small real matrices, which put one matrix in each lane of a vector.
namespace reel::internal::cpu {

// Whether a stack is of real matrices with 1 to 8 rows and columns.
bool has_small_matrices(const TensorType& type);

// For `matmul`, `solve`, `solve_triangular`, `cholesky`, `lu`, `det` or `eigh`, where each input
// has such matrices and `Stack::suits` it.
Ref<Kernel> make_lane_kernel(const KernelCall& call);

}  // namespace reel::internal::cpu
