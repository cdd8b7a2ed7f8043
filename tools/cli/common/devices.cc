#include "reel/tools/cli/common/devices.h"

#include <array>
#include <iostream>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "reel/backends/devices.h"
#include "reel/core/base/fail.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/tensor/device.h"
#include "reel/tools/cli/common/device_rates.h"

namespace reel::cli {

Device start_machine(const MachineFlags& flags, const ProcessGroup& group) {
  if (flags.threads) set_num_threads(*flags.threads);
  const Device device = flags.device == "vulkan" ? group.gpu() : Device::named(flags.device);
  return scalar(0, device).device();  // A device is opened by its first use.
}

void list_devices(const DevicesFlags& flags) {
  constexpr std::array kTypes = {"discrete GPU", "integrated GPU", "other", "software"};
  std::optional<Device> only;
  if (flags.device) only = scalar(0, Device::named(*flags.device)).device();
  const auto show = [&](Device device, const std::string& description) {
    if (only && device != *only) return;
    std::cout << absl::StrFormat("%-10s%s\n", internal::to_text(device), description) << std::flush;
    if (flags.benchmark) std::cout << measure_rates(device);
  };
  show(Device::cpu(), internal::to_text(num_threads(), " threads"));
  std::vector<DeviceInfo> devices;
  try {
    devices = vulkan_devices();
  } catch (const Error& error) {
    std::cerr << "reel: " << error.what() << '\n';
  }
  for (const DeviceInfo& info : devices) {
    show(info.device, internal::to_text(info.name, ", ", kTypes[static_cast<int>(info.type)], ", ",
                                        info.memory_bytes >> 20,
                                        " MiB, features: ", absl::StrJoin(info.features, " ")));
  }
}

}  // namespace reel::cli
