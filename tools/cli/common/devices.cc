#include "reel/tools/cli/common/devices.h"

#include <array>
#include <iostream>

#include "reel/backends/devices.h"
#include "reel/core/base/error.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/tensor/device.h"

namespace reel::cli {

Device start_machine(const MachineFlags& flags, const ProcessGroup& group) {
  if (flags.threads) set_num_threads(*flags.threads);
  const Device device = flags.device == "vulkan" ? group.gpu() : Device::named(flags.device);
  return scalar(0, device).device();  // A device is opened by its first use.
}

void list_devices() {
  constexpr std::array kTypes = {"discrete GPU", "integrated GPU", "other", "software"};
  std::cout << "cpu       " << num_threads() << " threads\n";
  try {
    for (const DeviceInfo& info : vulkan_devices()) {
      std::cout << info.device << "  " << info.name << ", " << kTypes[static_cast<int>(info.type)]
                << ", " << (info.memory_bytes >> 20) << " MiB, features:";
      for (const std::string& feature : info.features) std::cout << ' ' << feature;
      std::cout << '\n';
    }
  } catch (const Error& error) {
    std::cerr << "reel: " << error.what() << '\n';
  }
}

}  // namespace reel::cli
