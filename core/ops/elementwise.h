#pragma once

#include <string_view>

#include "reel/core/ops/composite.h"

// What the families of elementwise primitives share.
namespace reel::internal {

// An op whose inputs and result have one dtype.
OpSpec elementwise(std::string_view name, int arity, Domain domain,
                   Linearity linearity = Linearity::kNone);

// One of a single floating-point input.
inline OpSpec float_function(std::string_view name) {
  return elementwise(name, 1, Domain::kFloats);
}

// A number becomes a tensor of rank 0. Beside a half tensor it stays f32.
Tensor apply_binary(const Op& op, const TensorOrScalar& a, const TensorOrScalar& b);

}  // namespace reel::internal
