#include "reel/core/dispatch/backend.h"

#include <atomic>

#include "reel/core/tensor/per_device.h"

namespace reel {
namespace {

constinit internal::PerDevice<internal::Backend> backends;
constinit std::atomic<Device> chosen_device = Device::cpu();

}  // namespace

void internal::register_backend(std::string_view name, const Backend* backend) {
  backends.add(name, backend);
}

const internal::Backend& internal::backend_for(Device device) { return backends[device]; }

Device default_device() { return chosen_device.load(std::memory_order_relaxed); }

void set_default_device(Device device) {
  // So that a device which does not exist is refused here, and the earlier one stays.
  internal::backend_for(device).allocate(0, device);
  chosen_device.store(device, std::memory_order_relaxed);
}

}  // namespace reel
