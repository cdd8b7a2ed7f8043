#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "reel/core/device.h"
#include "reel/core/fail.h"

namespace reel::internal {

// A service that each backend registers for its device. It has no destructor, and needs no
// constructor to run, so it works in any order of start-up and exit.
template <typename Service>
class PerDevice {
 public:
  void add(Device device, const Service* service) { rows_.at(count_++) = {device, service}; }

  const Service& operator[](Device device) const {
    for (std::size_t i = 0; i < count_; ++i) {
      if (rows_[i].device == device) return *rows_[i].service;
    }
    fail(ErrorKind::kDevice, "no backend for device ", device, " is linked; depend on //:reel");
  }

 private:
  struct Row {
    Device device = Device::cpu();
    const Service* service = nullptr;
  };

  std::array<Row, 16> rows_{};
  std::size_t count_ = 0;
};

}  // namespace reel::internal
