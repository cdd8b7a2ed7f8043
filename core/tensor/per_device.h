#pragma once

#include <array>
#include <string_view>

#include "reel/core/base/fail.h"
#include "reel/core/tensor/device.h"

namespace reel::internal {

[[noreturn]] inline void fail_unlinked(Device device) {
  fail(ErrorKind::kDevice, "no backend for device ", device, " is linked; depend on //:reel");
}

// A service that each backend registers for its kind of device. It has no destructor, and needs no
// constructor to run, so it works in any order of start-up and exit.
template <typename Service>
class PerDevice {
 public:
  // `backend` is the name of its devices, such as "cpu".
  void add(std::string_view backend, const Service* service) {
    services_[slot_of(Device::named(backend))] = service;
  }

  const Service& operator[](Device device) const {
    if (const Service* service = services_[slot_of(device)]) return *service;
    fail_unlinked(device);
  }

 private:
  static int slot_of(Device device) { return device.is_cpu() ? 0 : 1; }

  std::array<const Service*, 2> services_{};
};

}  // namespace reel::internal
