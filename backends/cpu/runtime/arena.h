#pragma once

#include <vector>

#include "reel/backends/cpu/runtime/schedule.h"
#include "reel/graph/plan/memory_planner.h"

namespace reel::internal::cpu {

// An offset for each temporary of the plan, by buffer number, when it runs in these stages.
Arena place_temporaries(const Plan& plan, const std::vector<Stage>& stages);

}  // namespace reel::internal::cpu
