// Max pooling and its gradient. A thread takes one channel of a window, or of a pixel.

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/kernels/windows.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// A larger window goes by the op's formula, in which many threads share it.
constexpr std::int64_t kMostPoolTaps = 1024;

Shader pool_shader(LaunchList& list, const Step& step, const Sweeps& sweeps) {
  const Layout& image = step.inputs[0].layout;
  Shader shader(list, image.dtype);
  shader.divisor("height", image.shape[1]);
  shader.divisor("width", image.shape[2]);
  shader.divisor("channels", image.shape[3]);
  declare_sweeps(shader, sweeps);
  return shader;
}

// Writes the largest value of each window to `result`, or if that is of i32, the first element
// that holds it. NaN is the largest of all.
void add_winners(LaunchList& list, const Step& step, const Sweeps& sweeps, const Operand& result) {
  Shader shader = pool_shader(list, step, sweeps);
  shader.input("x", step.inputs[0]);
  shader.output("result", result);
  shader.declare(result.layout.dtype == DType::kI32 ? "#define RESULT winner"
                                                    : "#define RESULT peak");
  std::move(shader).launch_each(result.layout.count(), R"(
  int window = over_channels(i), channel = i - window * channels;
  int line = over_across_windows(window), across = window - line * across_windows;
  int image = over_down_windows(line), down = line - image * down_windows;
  T peak = lowest_T();
  int winner = -1;
  for (int t = 0, row = down_start + down * down_stride; t < down_taps; ++t, row += down_dilation) {
    for (int u = 0, column = across_start + across * across_stride; u < across_taps; ++u, column += across_dilation) {
      if (uint(row) >= uint(height) || uint(column) >= uint(width)) continue;
      int element = ((image * height + row) * width + column) * channels + channel;
      T value = x(element);
      if (winner < 0 || (!is_nan_T(peak) && (is_nan_T(value) || value > peak))) { peak = value; winner = element; }
    }
  }
  set_result(i, RESULT);)",
                                Width::kOne, static_cast<double>(sweeps[0].taps * sweeps[1].taps));
}

void add_max_pool(LaunchList& list, const FusedStep& step) {
  const Operand& result = step.results[0];
  add_winners(list, step,
              sweeps_of(step.attributes, step.attributes.integers(0), result.layout.shape), result);
}

// Each element gathers from the windows that reach it, and that it has won.
void add_max_pool_backward(LaunchList& list, const FusedStep& step) {
  const Shape& pooled = step.inputs[1].layout.shape;
  const Sweeps sweeps = sweeps_of(step.attributes, step.attributes.integers(0), pooled);
  const Operand winners = list.scratch({DType::kI32, pooled});
  add_winners(list, step, sweeps, winners);
  Shader shader = pool_shader(list, step, sweeps);
  shader.input("winners", winners);
  shader.input("incoming", step.inputs[1]);
  shader.output("result", step.results[0]);
  shader.divisor("down_pace", sweeps[0].stride);
  shader.divisor("across_pace", sweeps[1].stride);
  std::move(shader).launch_each(step.results[0].layout.count(), R"(
  int pixel = over_channels(i), channel = i - pixel * channels;
  int line = over_width(pixel), image = over_height(line);
  int row = line - image * height - down_start, column = pixel - line * width - across_start;
  int top = over_down_pace(max(row - (down_taps - 1) * down_dilation + down_pace - 1, 0));
  int left = over_across_pace(max(column - (across_taps - 1) * across_dilation + across_pace - 1, 0));
  T total = 0.0;
  for (int down = top; down <= min(over_down_pace(row), down_windows - 1); ++down) {
    for (int across = left; across <= min(over_across_pace(column), across_windows - 1); ++across) {
      int window = ((image * down_windows + down) * across_windows + across) * channels + channel;
      if (winners(window) == i) total += incoming(window);
    }
  }
  set_result(i, total);)",
                                Width::kOne, static_cast<double>(sweeps[0].taps * sweeps[1].taps));
}

// The gradient looks at every window within a dilated one's reach.
bool takes_pool(const Call& call, const Features& /*features*/) {
  const auto area = [&](std::size_t i) {
    return call.attributes.integers(i).front() * call.attributes.integers(i).back();
  };
  return !call.needs_other_dtypes() && has_countable_windows(call) &&
         area(0) <= kMostPoolTaps / area(3);
}

}  // namespace

void add_pool_kernels(KernelTable& table) {
  table[kMaxPool] = {add_max_pool, takes_pool};
  table[kMaxPoolBackward] = {add_max_pool_backward, takes_pool};
}

}  // namespace reel::internal::vulkan
