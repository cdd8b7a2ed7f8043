#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reel/backends/vulkan/codegen/features.h"

// What the environment's variables say. Each throws kInvalidArgument for a value that it cannot
// take.
namespace reel::internal::vulkan {

// Applies REEL_VULKAN_WITHOUT and REEL_VULKAN_TUNE.
void apply_settings(Features& features);

// The names by which the first of those hides the features that a device has.
std::vector<std::string> feature_names(const Features& features);

// The bytes that a variable gives in MiB, if it is set.
std::optional<std::int64_t> mebibytes_setting(const char* variable);

}  // namespace reel::internal::vulkan
