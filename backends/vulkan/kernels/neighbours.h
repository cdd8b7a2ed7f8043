#pragma once

#include <optional>
#include <vector>

#include "reel/backends/vulkan/codegen/loop_text.h"

namespace reel::internal::vulkan {

// A step of a plan, with the loops that it has taken in. A step that has bodies is only named.
struct Fusion {
  SmallVector<int, 2> indices;  // Its own, and then theirs.
  std::optional<FusedStep> step;
};

// Makes elementwise loops the prologues and epilogues of the kernels next to them. What is left is
// right in the order given.
std::vector<Fusion> fuse_neighbours(const Plan& plan, const Features& features);

}  // namespace reel::internal::vulkan
