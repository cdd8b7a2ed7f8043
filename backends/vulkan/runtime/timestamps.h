#pragma once

#include <cstdint>
#include <vector>

#include "reel/backends/vulkan/runtime/gpu.h"

namespace reel::internal::vulkan {

// Reads the device's clock between commands. The device's lock must be held while it lives.
class Timestamps {
 public:
  // Throws kDevice if the device has no clock.
  Timestamps(Gpu& gpu, std::size_t count);
  ~Timestamps();
  Timestamps(const Timestamps&) = delete;
  Timestamps& operator=(const Timestamps&) = delete;

  // Notes when all the commands so far have finished.
  void stamp();

  // Waits for the device, and gives the seconds from the first stamp to each.
  std::vector<double> read();

 private:
  Gpu& gpu_;
  VkQueryPool pool_ = nullptr;
  std::uint32_t stamped_ = 0;
};

}  // namespace reel::internal::vulkan
