#pragma once

#include <string>
#include <vector>

#include "reel/core/ir/op.h"

namespace reel::internal::vulkan {

// The GLSL for an elementwise op other than a cast. Its arguments are names, and the last has
// `dtype`.
std::string formula(const Op& op, DType dtype, const std::vector<std::string>& arguments);
std::string cast_formula(const std::string& argument, DType from, DType to);

// What a reduction by `op` starts from.
std::string identity_of(const Op& op, DType dtype);

}  // namespace reel::internal::vulkan
