#pragma once

#include "reel/core/device.h"
#include "tools/cli/flags.h"

namespace reel::cli {

// Sets the thread count, and returns the device. Throws if there is no such one.
Device start_machine(const MachineFlags& flags);

// `reel devices`: a line to a device on stdout. If there is no Vulkan one, stderr says why.
void list_devices();

}  // namespace reel::cli
