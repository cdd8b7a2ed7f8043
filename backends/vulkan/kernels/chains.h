#pragma once

#include "reel/backends/vulkan/kernels/neighbours.h"

namespace reel::internal::vulkan {

// Joins each small elementwise loop to the loops that it waits for, where that saves a stage. A
// plan keeps such loops apart when something else reads their results too, but on a GPU the barrier
// between two of them takes longer than either.
std::vector<Fusion> join_chains(const Plan& plan, std::vector<Fusion> fusions);

}  // namespace reel::internal::vulkan
