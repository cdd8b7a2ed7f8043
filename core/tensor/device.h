#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

namespace reel {

// Where a tensor's elements live and its ops run. One that does not exist is a kDevice error when
// it is first used.
class Device {
 public:
  // The host.
  static constexpr Device cpu() { return {Kind::kCpu, 0}; }
  // Discrete GPUs are numbered first, then integrated ones, and software last.
  static constexpr Device vulkan(int index = 0) { return {Kind::kVulkan, index}; }
  // From "cpu", "vulkan" or "vulkan:1". Throws kInvalidArgument for other text.
  static Device named(std::string_view name);

  // Its kind, and its number among the Vulkan devices.
  constexpr bool is_cpu() const { return kind_ == Kind::kCpu; }
  constexpr int index() const { return index_; }

  bool operator==(const Device&) const = default;

 private:
  enum class Kind : std::uint8_t { kCpu, kVulkan };

  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_;
  int index_;
};

// Writes "cpu" or "vulkan:0".
std::ostream& operator<<(std::ostream& out, Device device);

// Where tensors, layers and graphs are made or loaded when no device is given. It is the CPU at
// first, and is one for the whole program.
Device default_device();
void set_default_device(Device device);

}  // namespace reel
