#pragma once

#include <span>
#include <vector>

#include "reel/backends/cpu/kernel.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal::cpu {

// Steps of a plan, by index, that one thread runs in order.
using Lane = std::vector<int>;

// Lanes that do not depend on one another, and run side by side. A stage starts when the one before
// it has ended. In a stage of one lane, each kernel may spread its own work over the threads.
using Stage = std::vector<Lane>;

// Orders a plan for `threads` threads, given each step's work. Independent chains of small steps,
// such as parallel branches of a model, each stay on one core. Takes near-linear time.
std::vector<Stage> schedule(const Plan& plan, std::span<const Work> work, int threads);

}  // namespace reel::internal::cpu
