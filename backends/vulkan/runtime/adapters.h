#pragma once

#include <array>
#include <string>
#include <vector>

#include "reel/backends/devices.h"
#include "reel/backends/vulkan/codegen/features.h"
#include "reel/backends/vulkan/runtime/api.h"
#include "reel/core/tensor/device.h"

namespace reel::internal::vulkan {

// A physical device that can run Reel.
struct Adapter {
  VkPhysicalDevice handle;
  DeviceInfo info;
  Features features;
  std::array<std::uint8_t, VK_UUID_SIZE> uuid;
  std::vector<std::string> extensions;
  std::uint32_t queue_family;
  std::string driver;            // Differs wherever a compiled pipeline would.
  std::uint32_t timestamp_bits;  // 0 if its queue cannot be timed.
  double nanoseconds_per_tick;

  bool has_extension(std::string_view name) const;
};

// In the order of their numbers: discrete GPUs, then integrated ones, then the rest. One that two
// drivers offer is listed once. Throws kDevice if there is none.
const std::vector<Adapter>& adapters();

// How much of its memory this process could still take, by the driver's count. A driver that keeps
// none gives all of it.
std::int64_t free_memory(const Adapter& adapter);

// A logical device with the adapter's features, and one queue. It may have one more extension, with
// the structure of its features.
VkDevice open_device(const Adapter& adapter, const char* extension = nullptr,
                     void* its_features = nullptr);

}  // namespace reel::internal::vulkan
