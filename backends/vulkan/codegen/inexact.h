#pragma once

#include "reel/backends/vulkan/codegen/shader.h"

namespace reel::internal::vulkan {

// A shader whose one text serves real and complex numbers. `C` is the type of an element of
// `dtype`, and `T` that of its parts. It has these functions:
//
//   times(a, b), over(a, b), conjugate(a), real_part(a), from_real(x), shrunk(a, x)
//   size_of(a): the sum of the magnitudes of the parts, and infinity for NaN
//   less_product(a, b, c): a - b c, rounded twice, so that exact multiples cancel
Shader inexact_shader(LaunchList& list, DType dtype);

}  // namespace reel::internal::vulkan
