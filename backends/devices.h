#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reel/core/tensor/device.h"

namespace reel {

// What `vulkan_devices` says of one device.
struct DeviceInfo {
  enum class Type : std::uint8_t { kDiscrete, kIntegrated, kOther, kSoftware };

  Device device = Device::vulkan();
  std::string name;
  Type type = Type::kOther;
  std::int64_t memory_bytes = 0;
  // How much of that was free when it was listed, as far as the driver tells.
  std::int64_t free_bytes = 0;
  // Such as "f64" and "i64", without which it cannot compute with those dtypes.
  std::vector<std::string> features;
};

// The Vulkan devices, in the order of their numbers. Throws kDevice, with the cause, if there is
// none.
std::vector<DeviceInfo> vulkan_devices();

namespace internal {

// Called by the Vulkan backend as the program starts, if it is linked.
void register_vulkan_devices(std::vector<DeviceInfo> (*list)());

}  // namespace internal
}  // namespace reel
