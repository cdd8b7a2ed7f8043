#pragma once

namespace reel::cli {

// `reel devices`: a line to a device on stdout. If there is no Vulkan one, stderr says why.
void list_devices();

}  // namespace reel::cli
