#pragma once

#include "tests/support.h"

// Matrices for the tests of linear algebra, and checks that need no reference.
namespace reel::test {

// Those of f32, f64 and the two complex dtypes that the device has.
std::vector<DType> matrix_dtypes();

// The same numbers for the same arguments, with magnitudes near 1.
Tensor random_matrices(const Shape& shape, DType dtype, std::uint64_t seed = 1);

Tensor adjoint_of(const Tensor& a);
Tensor identity_for(const Tensor& a);

// Whether the norm of the difference is at most `ulps` times the dtype's epsilon times that of
// `expected`.
testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, double ulps);

}  // namespace reel::test
