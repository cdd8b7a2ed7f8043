#include "reel/backends/vulkan/kernels/windows.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::int64_t kFarthestReach = 1 << 28;

// An attribute has one number for both axes, or one for each.
std::int64_t along(const Attributes& attributes, std::size_t attribute, int axis) {
  return axis == 0 ? attributes.integers(attribute).front() : attributes.integers(attribute).back();
}

}  // namespace

Sweeps sweeps_of(const Attributes& attributes, const Shape& size, const Shape& result) {
  const auto sweep = [&](int axis) {
    return Sweep{result[1 + axis], axis == 0 ? size.front() : size.back(),
                 -along(attributes, 2, axis), along(attributes, 1, axis),
                 along(attributes, 3, axis)};
  };
  return {sweep(0), sweep(1)};
}

void declare_sweeps(Shader& shader, const Sweeps& sweeps) {
  for (const auto& [axis, sweep] : {std::pair("down_", sweeps[0]), {"across_", sweeps[1]}}) {
    shader.divisor(absl::StrCat(axis, "windows"), sweep.windows);
    for (const auto& [name, value] : {std::pair("taps", sweep.taps),
                                      {"start", sweep.start},
                                      {"stride", sweep.stride},
                                      {"dilation", sweep.dilation},
                                      {"first_window", sweep.first_window},
                                      {"window_step", sweep.window_step},
                                      {"first_tap", sweep.first_tap},
                                      {"tap_step", sweep.tap_step}})
      shader.integer(absl::StrCat(axis, name), value);
  }
}

bool has_countable_windows(const Call& call) {
  return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
    double longest = static_cast<double>(along(call.attributes, 0, axis));
    for (const TensorType* input : call.inputs)
      longest = std::max({longest, static_cast<double>(input->shape[axis]),
                          static_cast<double>(input->shape[1 + axis])});
    const auto size = [&](int i) { return static_cast<double>(along(call.attributes, i, axis)); };
    return longest * std::max(size(1), size(3)) + size(2) <= kFarthestReach;
  });
}

}  // namespace reel::internal::vulkan
