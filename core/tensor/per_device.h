#pragma once

#include <array>

#include "reel/core/base/fail.h"
#include "reel/core/tensor/device.h"

namespace reel::internal {

// A service that each backend registers for its kind of device. It has no destructor, and needs no
// constructor to run, so it works in any order of start-up and exit.
template <typename Service>
class PerDevice {
 public:
  void add(Device device, const Service* service) { services_[device.is_cpu() ? 0 : 1] = service; }

  const Service& operator[](Device device) const {
    if (const Service* service = services_[device.is_cpu() ? 0 : 1]) return *service;
    fail(ErrorKind::kDevice, "no backend for device ", device, " is linked; depend on //:reel");
  }

 private:
  std::array<const Service*, 2> services_{};
};

}  // namespace reel::internal
