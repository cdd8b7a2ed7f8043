#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/codegen/launch.h"

namespace reel::internal::vulkan {

class Gpu;

// Tries a kernel's methods on the device. Each call takes the device's lock itself.
class Tuner final : public Trials {
 public:
  explicit Tuner(Gpu& gpu) : gpu_(gpu) {}

  bool compiles(const LaunchList& list) override;
  std::size_t fastest(const std::string& key, std::size_t count,
                      absl::FunctionRef<LaunchList(std::size_t)> make) override;

 private:
  // The seconds that the launches take, on buffers of zeros.
  double time(LaunchList list) const;

  Gpu& gpu_;
  absl::flat_hash_map<std::string, bool> compiled_;  // By source.
  absl::flat_hash_map<std::string, std::size_t> choices_;
};

}  // namespace reel::internal::vulkan
