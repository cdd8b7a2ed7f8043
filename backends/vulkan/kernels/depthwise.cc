// Depthwise convolution and its gradients. Neighbouring threads take neighbouring channels.

#include <algorithm>

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/kernels/windows.h"

namespace reel::internal::vulkan {
namespace {

// How many windows a thread of the weight's gradient goes through, within these bounds, so that
// each core of the device gets about this many threads.
constexpr std::int64_t kFewestWindows = 32;
constexpr std::int64_t kMostWindows = 4096;
constexpr std::int64_t kDepthwiseThreadsToACore = 2048;

// A shader over the dense image that is the step's first input. `tap_of(...)` is what a tap of a
// window reads there, for one channel or a quad of them.
Shader depthwise_shader(LaunchList& list, const Step& step, const Sweeps& sweeps) {
  const Layout& image = step.inputs[0].layout;
  const Width width = width_for(image.shape[3]);
  Shader shader(list, image.dtype);
  shader.input("x", step.inputs[0], width);
  shader.input("other", step.inputs[1], width);
  shader.integers({{"height", image.shape[1]}, {"width", image.shape[2]}});
  shader.divisor("channels", image.shape[3]);
  declare_sweeps(shader, sweeps);
  shader.lanes(width);
  shader.declare(R"(
V tap_of(int image, int down, int across, int tap_down, int tap_across, int channel) {
  int row = down_start + down * down_stride + tap_down * down_dilation;
  int column = across_start + across * across_stride + tap_across * across_dilation;
  if (uint(row) >= uint(height) || uint(column) >= uint(width)) return V(0);
  return x(((image * height + row) * width + column) * channels + channel);
}
#define FIND_WINDOW(window) \
  int line = over_across_windows(window), across = window - line * across_windows; \
  int image = over_down_windows(line), down = line - image * down_windows;)");
  return shader;
}

}  // namespace

void add_depthwise(LaunchList& list, const FusedStep& step, const Sweeps& sweeps) {
  const Shape& shape = step.results[0].layout.shape;
  const Width width = width_for(shape[3]);
  Shader shader = depthwise_shader(list, step, sweeps);
  shader.integer("kernel_width", step.inputs[1].layout.shape[1]);
  shader.read_words_at_use();
  shader.integers({{"result_height", shape[1]}, {"result_width", shape[2]}});
  Finish(step).declare(shader, width);
  std::move(shader).launch_each(shape[0] * sweeps[0].windows * sweeps[1].windows * shape[3], R"(
  int window = over_channels(i), channel = i - window * channels;
  FIND_WINDOW(window)
  V total = V(0);
  for (int t = 0; t < down_taps; ++t) {
    for (int u = 0; u < across_taps; ++u) {
      int tap = (down_first_tap + t * down_tap_step) * kernel_width + across_first_tap + u * across_tap_step;
      total = fma(tap_of(image, down, across, t, u, channel), other(tap * channels + channel), total);
    }
  }
  int row = image * result_height + down_first_window + down * down_window_step;
  finish((row * result_width + across_first_window + across * across_window_step) * channels + channel, total);)",
                                width,
                                1 + static_cast<double>(sweeps[0].taps * sweeps[1].taps) / 4);
}

// A thread sums a run of windows for one tap, and another launch adds up the runs. A run has as
// many windows as there are taps or more, so those sums take no more memory than the gradient.
void add_depthwise_weight(LaunchList& list, const FusedStep& step, const Sweeps& sweeps) {
  const Layout& weight = step.results[0].layout;
  const std::int64_t windows = element_count(sub_shape(step.inputs[1].layout.shape, 0, 3));
  const std::int64_t threads = kDepthwiseThreadsToACore * list.features.cores;
  const std::int64_t run =
      std::clamp(windows * weight.count() / 4 / threads,
                 std::max(kFewestWindows, sweeps[0].taps * sweeps[1].taps), kMostWindows);
  const Operand partial = list.scratch({weight.dtype, {divide_up(windows, run), weight.count()}});
  const Width width = width_for(weight.shape[3]);
  Shader shader = depthwise_shader(list, step, sweeps);
  shader.output("result", partial, width);
  shader.integers({{"windows", windows}, {"run", run}});
  shader.divisor("kernel_width", weight.shape[1]);
  shader.divisor("kernel_size", weight.count());
  std::move(shader).launch_each(partial.layout.count(), R"(
  int window = over_kernel_size(i) * run, element = i - over_kernel_size(i) * kernel_size;
  int tap = over_channels(element), channel = element - tap * channels;
  int t = over_kernel_width(tap), u = tap - t * kernel_width;
  FIND_WINDOW(window)
  V total = V(0);
  for (int end = min(windows, window + run); window < end; ++window) {
    total = fma(tap_of(image, down, across, t, u, channel), other(window * channels + channel), total);
    if (++across == across_windows) {
      across = 0;
      if (++down == down_windows) { down = 0; ++image; }
    }
  }
  set_result(i, total);)",
                                width, static_cast<double>(run) / 4);
  add_sum(list, partial, {0}, Finish(step));
}

}  // namespace reel::internal::vulkan
