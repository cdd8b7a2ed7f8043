#include "reel/core/tensor/device.h"

#include <charconv>
#include <ostream>
#include <string>

#include "reel/core/base/fail.h"

namespace reel {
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

}  // namespace reel
