#pragma once

#include <cstdint>

namespace reel::internal::vulkan {

// What differs from device to device. In all else shaders stay within the least that Vulkan allows.
struct Features {
  bool f64 = false;
  bool i64 = false;
  bool narrow_stores = false;  // Of 8 and 16 bits. Without them, part of a word is set by atomics.
  bool subgroups = false;      // Their arithmetic, in compute shaders.
  bool keeps_nan_f32 = false;
  bool keeps_nan_f64 = false;
  std::uint32_t most_groups = 0;  // To a dispatch.
  std::int64_t largest_allocation = 0;
};

}  // namespace reel::internal::vulkan
