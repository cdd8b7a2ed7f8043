#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "reel/backends/vulkan/codegen/launch.h"
#include "reel/graph/plan/memory_planner.h"

namespace reel::internal::vulkan {

// A plan as launches in stages. Those of a stage are independent, and a barrier follows each stage.
struct Schedule {
  // Launches of one shader, which go in one dispatch.
  using Group = std::vector<Launch>;
  using Stage = std::vector<Group>;

  // A step that has bodies becomes one launch with no source, whose last access is to the scratch
  // memory that `control_bytes` gives it, by its index.
  Schedule(const Plan& plan, const Features& features,
           const std::map<int, std::int64_t>& control_bytes = {});

  std::vector<Buffer> buffers;  // The plan's, and then its kernels' scratch.
  Arena arena;                  // With an offset for each buffer, which counts for the temporaries.
  std::vector<Stage> stages;
  bool can_fail = false;
};

}  // namespace reel::internal::vulkan
