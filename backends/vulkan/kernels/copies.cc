// Ops that move elements along one axis.

#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

void add_concat(LaunchList& list, const Step& step) {
  const Operand& result = step.results[0];
  const std::int64_t axis = step.attributes.integer(0);
  std::int64_t start = 0;
  for (const Operand& part : step.inputs) {
    const std::int64_t extent = part.layout.shape[axis];
    const Operand place{result.buffer, result.layout.sliced(axis, start, extent, 1)};
    add_loop(list, {&kCopy, {}, {}, {part}, {place}});
    start += extent;
  }
}

// A shader in which element i is at `position` along the axis, between `outer` and `inner`.
Shader along_axis(LaunchList& list, const Step& step) {
  const Layout& result = step.results[0].layout;
  const std::int64_t axis = step.attributes.integer(0);
  Shader shader(list, result.dtype);
  shader.input("x", step.inputs[0]);
  shader.output("result", step.results[0]);
  shader.integers(
      {{"extent", result.shape[axis]},
       {"given", step.inputs[0].layout.shape[axis]},
       {"width", element_count(sub_shape(result.shape, axis + 1, std::ssize(result.shape)))}});
  shader.declare(
      "#define PLACE int inner = i % width, position = i / width % extent, outer = i / width / "
      "extent;");
  return shader;
}

// A step matters only where it is taken, and may otherwise be too large for an int.
std::int64_t step_between(std::int64_t count, std::int64_t step) { return count > 1 ? step : 1; }

void add_unslice(LaunchList& list, const Step& step) {
  const SlicePositions at(step.attributes, step.attributes.integer(4));
  Shader shader = along_axis(list, step);
  shader.integers({{"start", at.first}, {"stride", step_between(at.count, at.step)}});
  std::move(shader).launch_each(step.results[0].layout.count(), R"(
    PLACE
    int k = (position - start) / stride;
    bool is_given = k >= 0 && k < given && start + k * stride == position;
    set_result(i, is_given ? x((outer * given + k) * width + inner) : T(0));)");
}

void add_overlap_add(LaunchList& list, const Step& step) {
  const Attributes& a = step.attributes;
  const Shape& shape = step.inputs[0].layout.shape;
  const std::int64_t windows = shape[a.integer(0) + 1];
  Shader shader = along_axis(list, step);
  shader.integers({{"windows", windows},
                   {"stride", step_between(windows, a.integer(2))},
                   {"dilation", step_between(shape[a.integer(0)], a.integer(3))}});
  std::move(shader).launch_each(step.results[0].layout.count(), R"(
    PLACE
    T total = 0.0;
    for (int k = 0; k < given && k * dilation <= position; ++k) {
      int window = (position - k * dilation) / stride;
      if (window < windows && window * stride + k * dilation == position) total += x(((outer * given + k) * windows + window) * width + inner);
    }
    set_result(i, total);)");
}

}  // namespace

void add_copy_kernels(KernelTable& table) {
  table[kConcat] = add_concat;
  table[kUnslice] = add_unslice;
  table[kOverlapAdd] = add_overlap_add;
}

}  // namespace reel::internal::vulkan
