#pragma once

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
  std::uint32_t queue_family;
  std::string driver;            // Differs wherever a compiled pipeline would.
  std::uint32_t timestamp_bits;  // 0 if its queue cannot be timed.
  double nanoseconds_per_tick;
};

// In the order of their numbers: discrete GPUs, then integrated ones, then the rest. Throws kDevice
// if there is none.
const std::vector<Adapter>& adapters();

// A logical device with the adapter's features, and one queue.
VkDevice open_device(const Adapter& adapter);

}  // namespace reel::internal::vulkan
