#pragma once

#include <string_view>

#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/core/ops/quantized/block_format.h"

namespace reel::internal::vulkan {

// Declares functions that decode dense quantised blocks. Each takes the number of a weight, which
// is a multiple of four, and the last gives the four weights from there.
//
//   vec2 name_group(i)         the scale and the offset of its group
//   vec4 name_quad(i, group)   the weights, given that
//   vec4 name(i)
void declare_blocks(Shader& shader, std::string_view name, const Operand& blocks,
                    const BlockFormat& format);

}  // namespace reel::internal::vulkan
