#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/runtime/adapters.h"

namespace reel::internal::vulkan {

// Launches of one shader, whose records follow one another in memory.
struct Dispatch {
  VkPipeline pipeline;
  VkDeviceAddress records;
  std::uint32_t launches;
  std::int64_t groups;
};

// Compiles each shader once, and records dispatches.
class Pipelines {
 public:
  // Shaders report a bad index at `fault`.
  Pipelines(const Adapter& adapter, VkDevice device, VkDeviceAddress fault);

  // `source` is that of a Launch.
  VkPipeline find(const std::string& source);
  // As several, if it has more workgroups than the device takes at once.
  void record(VkCommandBuffer commands, const Dispatch& dispatch) const;

 private:
  VkPipeline make(const std::string& glsl) const;

  const Adapter& adapter_;
  VkDevice device_;
  VkDeviceAddress fault_;
  VkPipelineLayout layout_ = nullptr;
  absl::flat_hash_map<std::string, VkPipeline> known_;
};

}  // namespace reel::internal::vulkan
