#pragma once

#include <span>

#include "reel/core/ir/op.h"

// The decompositions of `qr`, `eigh` and `svd`, from ops and loops, for a device that has no
// kernel.
namespace reel::internal {

// Householder's method, with a turn for each column.
Tensors qr_by_reflections(const Attributes& attributes, std::span<const Tensor> inputs);

// Jacobi's method, in which each turn rotates half as many pairs of columns as there are columns.
Tensors eigh_by_rotations(const Attributes& attributes, std::span<const Tensor> inputs);
Tensors svd_by_rotations(const Attributes& attributes, std::span<const Tensor> inputs);

}  // namespace reel::internal
