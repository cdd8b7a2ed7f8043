#include "reel/core/tensor/device.h"

#include <atomic>
#include <charconv>
#include <ostream>

#include "reel/core/base/fail.h"
#include "reel/core/dispatch/backend.h"

namespace reel {
namespace {

constinit std::atomic<Device> chosen_device = Device::cpu();

}  // namespace

Device Device::named(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "vulkan") return vulkan();
  constexpr std::string_view kPrefix = "vulkan:";
  if (name.starts_with(kPrefix)) {
    const std::string_view number = name.substr(kPrefix.size());
    int index = -1;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), index);
    if (end == number.data() + number.size() && index >= 0) return vulkan(index);
  }
  internal::fail(ErrorKind::kInvalidArgument, "there is no device \"", name,
                 "\"; give cpu, vulkan or vulkan:N");
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return device.is_cpu() ? out << "cpu" : out << "vulkan:" + std::to_string(device.index());
}

std::vector<DeviceInfo> vulkan_devices() {
  return internal::backend_for(Device::vulkan()).devices();
}

Device default_device() { return chosen_device.load(std::memory_order_relaxed); }

void set_default_device(Device device) {
  // So that a device which does not exist is refused here, and the earlier one stays.
  internal::backend_for(device).allocate(0, device);
  chosen_device.store(device, std::memory_order_relaxed);
}

}  // namespace reel
