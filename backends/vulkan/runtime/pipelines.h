#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/codegen/launch.h"
#include "reel/backends/vulkan/runtime/adapters.h"

namespace reel::internal::vulkan {

// Some workgroups of launches of one shader, whose records follow one another in memory.
struct Dispatch {
  VkPipeline pipeline;
  VkDeviceAddress records;
  std::uint32_t launches;
  std::int64_t first_group;
  std::int64_t groups;
  double work;
};

// The workgroups of those launches in turn, as dispatches that each fit one submission.
SmallVector<Dispatch, 1> dispatches_of(VkPipeline pipeline, std::span<const Launch> launches,
                                       const Features& features);

// Compiles each shader once, and records dispatches.
class Pipelines {
 public:
  Pipelines(const Adapter& adapter, VkDevice device, VkPipelineCreateFlags flags = 0);

  // `source` is that of a Launch. Throws kDevice if the driver does not compile it.
  VkPipeline find(const std::string& source);
  // As several, if it has more workgroups than the device takes at once.
  void record(VkCommandBuffer commands, const Dispatch& dispatch) const;

 private:
  VkPipeline make(const std::string& glsl) const;

  const Adapter& adapter_;
  VkDevice device_;
  VkPipelineCreateFlags flags_;
  VkPipelineLayout layout_ = nullptr;
  absl::flat_hash_map<std::string, VkPipeline> known_;
};

// Compiles a whole shader. Throws kDevice if it has a mistake.
std::vector<std::uint32_t> to_spirv(const std::string& glsl);

}  // namespace reel::internal::vulkan
