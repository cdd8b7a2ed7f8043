#pragma once

#include <cstdint>
#include <iosfwd>

namespace reel {

// Where a tensor's elements live and its ops run.
class Device {
 public:
  static constexpr Device cpu() { return Device(Kind::kCpu); }

  bool operator==(const Device&) const = default;
  friend std::ostream& operator<<(std::ostream& out, Device device);

 private:
  enum class Kind : std::uint8_t { kCpu };

  constexpr explicit Device(Kind kind) : kind_(kind) {}

  Kind kind_;
};

// How many threads CPU work may use, the caller's included. The default is the number of cores
// that the process's affinity and cgroup quota allow. Results do not depend on it.
int num_threads();
void set_num_threads(int count);

namespace internal {
inline constexpr int kMaxThreads = 256;
}  // namespace internal

}  // namespace reel
