#pragma once

#include "reel/core/tensor/tensor.h"

// How a matrix that has no answer becomes an error, eagerly or in a graph.
namespace reel::internal {

// The function that met it. Saved graphs hold these numbers.
enum class MatrixFault : std::uint8_t {
  kInSolve,
  kInSolveTriangular,
  kInCholesky,
  kInCholeskySolve,
  kInInv,
  kInMatrixPower,
};

std::string_view name_of(MatrixFault fault);

// The stack `result`. `failed` has a bool for each square matrix that it was computed from, and one
// that is true is an error. With a `status`, that gets the bools, and such a result is NaN.
Tensor unless_failed(MatrixFault fault, const Tensor& result, const Tensor& failed, Tensor* status);

}  // namespace reel::internal
