#pragma once

#include <array>
#include <vector>

#include "reel/backends/vulkan/codegen/loop_text.h"

namespace reel::internal::vulkan {

// How windows go along the height or the width of an image. Tap t of window j reads the position
// `start + j * stride + t * dilation`.
struct Sweep {
  std::int64_t windows;
  std::int64_t taps;
  std::int64_t start;
  std::int64_t stride;
  std::int64_t dilation;
  // Which of the result's positions the windows are, and which of the weight's the taps are.
  std::int64_t first_window = 0;
  std::int64_t window_step = 1;
  std::int64_t first_tap = 0;
  std::int64_t tap_step = 1;
};

// Down, and then across.
using Sweeps = std::array<Sweep, 2>;

// Those that the attributes of a primitive on images give, for windows of `size` that make
// `result`.
Sweeps sweeps_of(const Attributes& attributes, const Shape& size, const Shape& result);

// Declares each member of both as an int, such as `down_stride` or `across_first_tap`, and the two
// counts of windows as divisors.
void declare_sweeps(Shader& shader, const Sweeps& sweeps);

// Whether those attributes are small enough that positions stay ints.
bool has_countable_windows(const Call& call);

// The kernels for a convolution in which each channel has a filter of its own.
void add_depthwise(LaunchList& list, const FusedStep& step, const Sweeps& sweeps);
void add_depthwise_weight(LaunchList& list, const FusedStep& step, const Sweeps& sweeps);

}  // namespace reel::internal::vulkan
