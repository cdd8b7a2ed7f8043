// Ops that move elements along one axis.

#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

void add_concat(LaunchList& list, const FusedStep& step) {
  const Operand& result = step.results[0];
  const std::int64_t axis = step.attributes.integer(0);
  std::int64_t start = 0;
  for (const Operand& part : step.inputs) {
    const std::int64_t extent = part.layout.shape[axis];
    const Operand place{result.buffer, result.layout.sliced(axis, start, extent, 1)};
    add_copy(list, part, place);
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
  shader.integer("given", step.inputs[0].layout.shape[axis]);
  shader.divisor("extent", result.shape[axis]);
  shader.divisor("width",
                 element_count(sub_shape(result.shape, axis + 1, std::ssize(result.shape))));
  shader.declare(R"(
#define PLACE int line = over_width(i), inner = i - line * width, outer = over_extent(line), position = line - outer * extent;)");
  return shader;
}

// A step matters only where it is taken, and may otherwise be too large for an int.
std::int64_t step_between(std::int64_t count, std::int64_t step) { return count > 1 ? step : 1; }

void add_unslice(LaunchList& list, const FusedStep& step) {
  const SlicePositions at(step.attributes, step.attributes.integer(4));
  const std::int64_t stride = step_between(at.count, at.step);
  Shader shader = along_axis(list, step);
  shader.integers({{"start", at.first}, {"direction", stride < 0 ? -1 : 1}});
  shader.divisor("stride", std::abs(stride));
  std::move(shader).launch_each(step.results[0].layout.count(), R"(
  PLACE
  int distance = (position - start) * direction, k = over_stride(max(distance, 0));
  set_result(i, k < given && k * stride == distance ? x((outer * given + k) * width + inner) : T(0));)");
}

// It goes through the windows that hold an element, or through the places in a window, whichever
// are fewer. From either, the other follows.
void add_overlap_add(LaunchList& list, const FusedStep& step) {
  const Attributes& a = step.attributes;
  const Shape& shape = step.inputs[0].layout.shape;
  const std::int64_t width = element_count(sub_shape(shape, a.integer(0) + 2, std::ssize(shape)));
  const std::int64_t windows = shape[a.integer(0) + 1];
  Axis visited{shape[a.integer(0)], windows * width,
               step_between(shape[a.integer(0)], a.integer(3))};
  Axis implied{windows, width, step_between(windows, a.integer(2))};
  if (implied.extent < visited.extent) std::swap(visited, implied);
  Shader shader = along_axis(list, step);
  shader.integers({{"windows", windows},
                   {"visits", visited.extent},
                   {"visit_step", visited.step},
                   {"visit_distance", visited.down},
                   {"others", implied.extent},
                   {"other_step", implied.step}});
  shader.divisor("other_distance", implied.down);
  std::move(shader).launch_each(step.results[0].layout.count(), R"(
  PLACE
  T total = 0.0;
  for (int k = 0; k < visits && k * visit_distance <= position; ++k) {
    int rest = position - k * visit_distance, other = over_other_distance(rest);
    if (other < others && other * other_distance == rest) total += x(outer * given * windows * width + k * visit_step + other * other_step + inner);
  }
  set_result(i, total);)",
                                Width::kOne, static_cast<double>(visited.extent));
}

}  // namespace

void add_copy_kernels(KernelTable& table) {
  table[kConcat] = {add_concat};
  table[kUnslice] = {add_unslice};
  table[kOverlapAdd] = {add_overlap_add};
}

}  // namespace reel::internal::vulkan
