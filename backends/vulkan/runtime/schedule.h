#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "reel/backends/vulkan/codegen/launch.h"

namespace reel::internal::vulkan {

// A plan as launches in stages. Those of a stage are independent, and a barrier follows each stage.
struct Schedule {
  // Launches of one shader, which go in one dispatch.
  using Group = std::vector<Launch>;
  using Stage = std::vector<Group>;

  // A step that has bodies becomes one launch with no source, whose last accesses are to the
  // scratch buffers that `control_bytes` gives it, by its index. `aligned` and `trials` are as a
  // LaunchList has them.
  Schedule(const Plan& plan, const Features& features, std::span<const bool> aligned,
           Trials* trials = nullptr,
           const std::map<int, std::vector<std::int64_t>>& control_bytes = {});

  std::vector<Buffer> buffers;  // The plan's, and then its kernels' scratch.
  // The arena is several blocks where it is larger than one allocation may be. Each buffer has a
  // block and an offset there, which count for the temporaries.
  std::vector<std::int64_t> block_bytes;
  std::vector<std::pair<std::size_t, std::int64_t>> homes;
  std::vector<Stage> stages;
  bool can_fail = false;
};

}  // namespace reel::internal::vulkan
