#pragma once

#include "reel/tools/cli/common/flags.h"
#include "reel/training/parallel/process_group.h"

namespace reel::cli {

// Sets the thread count, and returns the device, which for "vulkan" is this rank's own. Throws if
// there is no such one.
Device start_machine(const MachineFlags& flags, const ProcessGroup& group = {});

// `reel devices`: a line to a device on stdout. If there is no Vulkan one, stderr says why.
void list_devices(const DevicesFlags& flags);

}  // namespace reel::cli
