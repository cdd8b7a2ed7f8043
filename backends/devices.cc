#include "reel/backends/devices.h"

#include "reel/core/tensor/per_device.h"

namespace reel {
namespace {

constinit std::vector<DeviceInfo> (*list_vulkan_devices)() = nullptr;

}  // namespace

void internal::register_vulkan_devices(std::vector<DeviceInfo> (*list)()) {
  list_vulkan_devices = list;
}

std::vector<DeviceInfo> vulkan_devices() {
  if (list_vulkan_devices == nullptr) internal::fail_unlinked(Device::vulkan());
  return list_vulkan_devices();
}

}  // namespace reel
