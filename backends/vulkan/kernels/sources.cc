// Ops that make elements from nothing: numbers, counts and random draws.

#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

void add_scalar(LaunchList& list, const Step& step) {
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

void add_iota(LaunchList& list, const Step& step) {
  Shader shader(list, step.results[0].layout.dtype);
  shader.output("result", step.results[0]);
  std::move(shader).launch_each(step.results[0].layout.count(), "    set_result(i, T(i));");
}

// As on the CPU: a block of backends/cpu/kernels/philox.h gives four f32 or two f64, and a normal
// draw takes them in pairs.
void add_draw(LaunchList& list, const Step& step) {
  const Layout& result = step.results[0].layout;
  Shader shader(list, result.dtype);
  shader.input("position", step.inputs[0]);
  shader.output("result", step.results[0]);
  shader.integer("part", result.count() / (step.inputs[0].layout.count() / 4));
  shader.declare(R"(
uvec4 philox(int i) {
  int at = i / part * 4;
  uvec4 counter = uvec4(uint(i / (IS_WIDE ? 2 : 4)), 0u, position(at + 2), position(at + 3));
  uvec2 key = uvec2(position(at), position(at + 1));
  for (int turn = 0; turn < 10; ++turn, key += uvec2(0x9E3779B9u, 0xBB67AE85u)) {
    uvec2 high, low;
    umulExtended(uvec2(0xD2511F53u, 0xCD9E8D57u), counter.xz, high, low);
    counter = uvec4(high.y ^ counter.y ^ key.x, low.y, high.x ^ counter.w ^ key.y, low.x);
  }
  return counter;
}
T fraction(uvec4 block, int i) {
  if (!IS_WIDE) return T(block[i % 4] >> 8) * two_to_T(-24);
  return T(block[i % 2 * 2]) * two_to_T(-32) + T(block[i % 2 * 2 + 1] >> 11) * two_to_T(-53);
})");
  std::move(shader).launch_each(
      result.count(), step.op == &kUniform ? "    set_result(i, fraction(philox(i), i));" : R"(
    uvec4 block = philox(i);
    T radius = root_T(-2.0 * log_T(1.0 - fraction(block, i & ~1)));
    set_result(i, radius * wave_T(6.283185307179586 * fraction(block, i | 1), uint(~i & 1)));)");
}

}  // namespace

void add_source_kernels(KernelTable& table) {
  table[kScalar] = add_scalar;
  table[kIota] = add_iota;
  table[kUniform] = add_draw;
  table[kNormal] = add_draw;
}

}  // namespace reel::internal::vulkan
