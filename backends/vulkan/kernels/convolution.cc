// Convolution and its two gradients, as contractions that read the windows where they lie.

#include <numeric>

#include "reel/backends/vulkan/kernels/contraction.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/kernels/windows.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// A transposed convolution is one launch for each phase of its stride.
constexpr std::int64_t kMostPhases = 1024;

// A thread of the depthwise kernel goes through all the taps.
constexpr std::int64_t kMostDepthwiseTaps = 4096;

bool is_depthwise(const Shape& weight, std::int64_t groups) {
  return groups > 1 && weight[2] == 1 && weight[3] == groups &&
         weight[0] * weight[1] <= kMostDepthwiseTaps;
}

// The windows of a dense image, with a line to each window and the taps and channels for depth.
Factor windows_factor(const Operand& image, const Sweeps& sweeps, std::int64_t groups) {
  const auto& [down, across] = sweeps;
  const Shape& shape = image.layout.shape;
  const std::int64_t pixel = shape[3];
  const std::int64_t row = shape[2] * pixel;
  return {.operand = image,
          .matrices = {Axis{groups, pixel / groups}},
          .lines = {Axis{shape[0], shape[1] * row},
                    Axis{down.windows, down.stride * row, down.stride, 0},
                    Axis{across.windows, across.stride * pixel, 0, across.stride}},
          .depths = {Axis{down.taps, down.dilation * row, down.dilation, 0},
                     Axis{across.taps, across.dilation * pixel, 0, across.dilation},
                     Axis{pixel / groups, 1}},
          .bounds = Bounds{shape[1], shape[2], down.start * row + across.start * pixel, down.start,
                           across.start}};
}

// A convolution, or one phase of a transposed one, which sums over the weight's last axis.
Contraction correlation(const Step& step, const Sweeps& sweeps) {
  const auto& [down, across] = sweeps;
  const std::int64_t groups = step.attributes.integer(4);
  Operand weight = step.inputs[1];
  const Shape& kernel = step.inputs[1].layout.shape;
  const std::int64_t tap = kernel[2] * kernel[3];
  if (down.taps > 0 && across.taps > 0) {
    weight.layout = weight.layout.sliced(0, down.first_tap, down.taps, down.tap_step)
                        .sliced(1, across.first_tap, across.taps, across.tap_step);
  }
  const Axis in{kernel[2], kernel[3]};
  const Axis out{kernel[3] / groups, 1};
  const bool is_transposed = step.op == &kConvolutionTranspose;
  const Shape& shape = step.results[0].layout.shape;
  const std::int64_t row = shape[2] * shape[3];
  return {.a = windows_factor(step.inputs[0], sweeps, groups),
          .b = {.operand = weight,
                .matrices = {Axis{groups, out.extent}},
                .lines = {is_transposed ? in : out},
                .depths = {Axis{down.taps, down.tap_step * kernel[1] * tap},
                           Axis{across.taps, across.tap_step * tap}, is_transposed ? out : in}},
          .matrices = {Axis{groups, shape[3] / groups}},
          .rows = {Axis{shape[0], shape[1] * row}, Axis{down.windows, down.window_step * row},
                   Axis{across.windows, across.window_step * shape[3]}},
          .columns = {Axis{shape[3] / groups, 1}},
          .first = down.first_window * row + across.first_window * shape[3]};
}

// The positions of a transposed convolution's result that are a stride apart meet the same taps.
// So each such phase is a plain convolution, which goes through those taps backwards.
std::vector<Sweep> phases_of(const Sweep& forwards, std::int64_t extent) {
  const auto [taps, start, stride, dilation] =
      std::tuple(forwards.taps, forwards.start, forwards.stride, forwards.dilation);
  const std::int64_t common = std::gcd(stride, dilation);
  const std::int64_t tap_step = stride / common;
  std::vector<Sweep> phases;
  for (std::int64_t phase = 0; phase < std::min(stride, extent); ++phase) {
    std::int64_t tap = 0;
    while (tap < taps && (phase - start - tap * dilation) % stride != 0) ++tap;
    phases.push_back({.windows = divide_up(extent - phase, stride),
                      .taps = divide_up(taps - tap, tap_step),
                      .start = (phase - start - tap * dilation) / stride,
                      .stride = 1,
                      .dilation = -dilation / common,
                      .first_window = phase,
                      .window_step = stride,
                      .first_tap = tap,
                      .tap_step = tap_step});
  }
  std::ranges::stable_sort(phases, std::greater(), &Sweep::taps);
  return phases;
}

void add_convolution(LaunchList& list, const FusedStep& step) {
  const Shape& kernel = step.inputs[1].layout.shape;
  const Shape& shape = step.results[0].layout.shape;
  const Sweeps whole = sweeps_of(step.attributes, sub_shape(kernel, 0, 2), shape);
  std::vector<Sweeps> parts;
  if (step.op == &kConvolution) {
    parts.push_back(whole);
  } else {
    for (const Sweep& down : phases_of(whole[0], shape[1])) {
      for (const Sweep& across : phases_of(whole[1], shape[2])) parts.push_back({down, across});
    }
  }
  std::vector<Contraction> contractions;
  for (const Sweeps& sweeps : parts) {
    if (is_depthwise(kernel, step.attributes.integer(4))) {
      add_depthwise(list, step, sweeps);
    } else {
      contractions.push_back(correlation(step, sweeps));
    }
  }
  if (!contractions.empty()) add_contractions(list, contractions, Finish(step));
}

// The weight's gradient has the same windows, and sums over them in place of their taps.
void add_convolution_weight(LaunchList& list, const FusedStep& step) {
  const Shape& kernel = step.results[0].layout.shape;
  const Shape& shape = step.inputs[1].layout.shape;
  const std::int64_t groups = step.attributes.integer(4);
  const Sweeps sweeps = sweeps_of(step.attributes, sub_shape(kernel, 0, 2), shape);
  if (is_depthwise(kernel, groups)) return add_depthwise_weight(list, step, sweeps);

  const Axis out{kernel[3] / groups, 1};
  Contraction sums{.a = windows_factor(step.inputs[0], sweeps, groups),
                   .b = {.operand = step.inputs[1],
                         .matrices = {Axis{groups, out.extent}},
                         .lines = {out},
                         .depths = {Axis{element_count(sub_shape(shape, 0, 3)), shape[3]}}},
                   .matrices = {Axis{groups, out.extent}},
                   .rows = {Axis{element_count(sub_shape(kernel, 0, 3)), kernel[3]}},
                   .columns = {out}};
  std::swap(sums.a.lines, sums.a.depths);
  add_contractions(list, {&sums, 1}, Finish(step));
}

bool takes_convolution(const Call& call, const Features& /*features*/) {
  const Shape kernel = &call.op == &kConvolutionWeight
                           ? call.op.result_types(call.attributes, call.inputs)[0].shape
                           : call.shape(1);
  const Shape& strides = call.attributes.integers(1);
  return (is_depthwise(kernel, call.attributes.integer(4)) ? !call.needs_other_dtypes()
                                                           : has_real_inputs(call)) &&
         has_countable_windows(call) &&
         (&call.op != &kConvolutionTranspose || strides.front() * strides.back() <= kMostPhases);
}

}  // namespace

void add_convolution_kernels(KernelTable& table) {
  for (const Op* op : {&kConvolution, &kConvolutionTranspose, &kConvolutionWeight}) {
    table[*op] = {.add = op == &kConvolutionWeight ? add_convolution_weight : add_convolution,
                  .supports = takes_convolution,
                  .takes_epilogue = true,
                  .needs_dense_inputs = true};
  }
}

}  // namespace reel::internal::vulkan
