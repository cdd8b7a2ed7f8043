#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "reel/core/tensor/device.h"

namespace reel {
namespace internal {
class ProfileLog;
}  // namespace internal

// One kernel of a plan. Every figure is for one call.
struct KernelProfile {
  std::string name;    // Its op, or those that were fused, such as "add relu".
  std::string shapes;  // Of its chief inputs.
  // Its part of the call's time. Kernels that run side by side share theirs.
  double seconds = 0;
  double flops = 0;        // Two to a term of a product, and one to an elementwise op.
  std::int64_t bytes = 0;  // Of its inputs and results.
};

// The calls of one plan of a compiled function.
struct Profile {
  Device device = Device::cpu();
  std::int64_t calls = 0;
  double seconds = 0;  // The mean call. Beyond the kernels, it binds tensors and waits for threads.
  std::int64_t arena_bytes = 0;
  std::vector<KernelProfile> kernels;
};

// A table, the slowest first, in which kernels with one name and the same shapes share a row.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

// Times the compiled functions that its thread calls for as long as it lives, and must end on that
// thread. Each call waits for its device, and on Vulkan runs one dispatch at a time.
class Profiler {
 public:
  Profiler();
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // One for each plan that has run, from the one that took the most time in all.
  std::vector<Profile> profiles() const;

  // Writes the first 32 calls of each plan, for chrome://tracing or Perfetto.
  void save_trace(const std::filesystem::path& path) const;

 private:
  std::unique_ptr<internal::ProfileLog> log_;
};

}  // namespace reel
