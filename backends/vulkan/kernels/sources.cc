// Ops that make elements from nothing: numbers, counts and random draws.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

void add_scalar(LaunchList& list, const FusedStep& step) {
  const DType dtype = step.results[0].layout.dtype;
  const Scalar value = step.attributes.number(0);
  Shader shader(list, dtype);
  shader.output("result", step.results[0]);
  if (is_half(dtype)) {
    shader.number(
        "value",
        dtype == DType::kF16 ? Float16(value.real()).bits() : BFloat16(value.real()).bits(),
        DType::kU32);
  } else {
    shader.number("value", value, dtype);
  }
  std::move(shader).launch_each(1, "    set_result(i, value);");
}

void add_iota(LaunchList& list, const FusedStep& step) {
  Shader shader(list, step.results[0].layout.dtype);
  shader.output("result", step.results[0]);
  std::move(shader).launch_each(step.results[0].layout.count(), "    set_result(i, T(i));");
}

// As on the CPU: a Philox block gives four f32 or two f64, and a normal draw takes them in pairs.
void add_draw(LaunchList& list, const FusedStep& step) {
  const Layout& result = step.results[0].layout;
  const std::int64_t part = result.count() / (step.inputs[0].layout.count() / 4);
  const Width width = result.dtype == DType::kF32 ? width_for(part) : Width::kOne;
  Shader shader(list, result.dtype);
  shader.input("position", step.inputs[0], Width::kQuad);
  shader.output("result", step.results[0], width);
  shader.divisor("part", part);
  shader.lanes(width);
  shader.declare(R"(
T fraction(uvec4 block, int i) {
  if (!IS_WIDE) return T(block[i & 3] >> 8) * two_to_T(-24);
  return T(block[(i & 1) * 2]) * two_to_T(-32) + T(block[(i & 1) * 2 + 1] >> 11) * two_to_T(-53);
}
T normal(uvec4 block, int i) {
  T radius = root_T(-2.0 * log_T(1.0 - fraction(block, i & ~1)));
  return radius * wave_T(6.283185307179586 * fraction(block, i | 1), uint(~i & 1));
})");
  std::move(shader).launch_each(result.count(),
                                absl::Substitute(R"(
  uvec4 block = philox(uvec2(i >> (IS_WIDE ? 1 : 2), 0), position(over_part(i) * 4));
  V values;
  EACH_LANE LANE(values) = $0(block, $1);
  set_result(i, values);)",
                                                 step.op == &kUniform ? "fraction" : "normal",
                                                 width == Width::kQuad ? "lane" : "i"),
                                width);
}

}  // namespace

void add_zeros(LaunchList& list, const Operand& to) {
  const Width width = is_complex(to.layout.dtype) ? Width::kOne : width_for(to.layout.count());
  Shader shader(list, to.layout.dtype);
  shader.output("result", to, width);
  shader.lanes(width);
  std::move(shader).launch_each(to.layout.count(), "  set_result(i, V(0));", width);
}

void add_source_kernels(KernelTable& table) {
  table[kScalar] = {add_scalar};
  table[kIota] = {add_iota};
  table[kUniform] = {add_draw};
  table[kNormal] = {add_draw};
}

}  // namespace reel::internal::vulkan
