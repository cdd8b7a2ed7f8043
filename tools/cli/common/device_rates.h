#pragma once

#include <string>

#include "reel/core/tensor/device.h"

namespace reel::cli {

// Measures a device for a few seconds, and gives a line for each of its rates: that of large
// products in f32, f16 and bf16, that of its memory, and the time of a small kernel and of a call.
std::string measure_rates(Device device);

}  // namespace reel::cli
