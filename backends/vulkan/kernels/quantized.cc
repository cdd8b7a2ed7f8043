// Ops on quantised blocks. They decode each weight as they read it, and round no activation.

#include "reel/backends/vulkan/kernels/contraction.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// With no more rows of activations than this, a tile would be mostly padding.
constexpr std::int64_t kMostDottedRows = 4;

void add_decoding(LaunchList& list, const FusedStep& step) {
  Shader shader(list, DType::kF32);
  declare_blocks(shader, "weights", step.inputs[0], block_format(step.attributes.integer(0)));
  shader.output("result", step.results[0], Width::kQuad);
  std::move(shader).launch_each(step.results[0].layout.count(), "  set_result(i, weights(i));",
                                Width::kQuad);
}

// A team of threads makes each element of the result. A thread takes 16 weights at a time, which
// share a scale in every format.
void add_row_dots(LaunchList& list, const FusedStep& step, const BlockFormat& format) {
  const std::int64_t depth = step.inputs[0].layout.shape[1];
  const std::int64_t count = step.results[0].layout.count();
  const std::int64_t team = lanes_for(depth / 16);
  const Finish finish(step);
  Shader shader(list, DType::kF32);
  declare_blocks(shader, "weights", step.inputs[1], format);
  shader.input("x", step.inputs[0], Width::kQuad);
  shader.integers({{"depth", depth}, {"count", count}});
  shader.divisor("columns", step.results[0].layout.shape[1]);
  shader.teams(team);
  shader.team_merge("team_sum", kAdd);
  finish.declare(shader, Width::kOne);
  std::move(shader).launch(divide_up(count, kThreads / team),
                           static_cast<double>(count * depth) * kElementWork / 4, R"(
  int own = group * teams + team, row = over_columns(min(own, count - 1));
  int first = (min(own, count - 1) - row * columns) * depth;
  vec4 sums = vec4(0);
  for (int k = member * 16; k < depth; k += team_size * 16) {
    vec2 numbers = weights_group(first + k);
    [[unroll]] for (int n = 0; n < 16; n += 4) sums += weights_quad(first + k + n, numbers) * x(row * depth + k + n);
  }
  float sum = team_sum(sums.x + sums.y + sums.z + sums.w);
  if (member == 0 && own < count) finish(own, sum);)");
}

void add_quantized_product(LaunchList& list, const FusedStep& step) {
  const BlockFormat& format = block_format(step.attributes.integer(0));
  const bool is_transposed = step.attributes.flag(1);
  const std::int64_t rows = step.results[0].layout.shape[0];
  const std::int64_t columns = step.results[0].layout.shape[1];
  const std::int64_t depth = step.inputs[0].layout.shape[1];
  if (is_transposed && rows <= kMostDottedRows) return add_row_dots(list, step, format);
  const Contraction product{
      .a = {.operand = step.inputs[0], .lines = {Axis{rows, depth}}, .depths = {Axis{depth, 1}}},
      .b = {.operand = step.inputs[1],
            .lines = {Axis{columns, is_transposed ? depth : 1}},
            .depths = {Axis{depth, is_transposed ? 1 : columns}},
            .format = &format},
      .rows = {Axis{rows, columns}},
      .columns = {Axis{columns, 1}}};
  add_contractions(list, {&product, 1}, Finish(step));
}

bool takes_quantized_product(const Call& call, const Features& /*features*/) {
  return call.dtype(0) == DType::kF32 && call.type(1).count() > 0;
}

}  // namespace

void add_quantized_kernels(KernelTable& table) {
  table[kDequantize] = {.add = add_decoding, .needs_dense_inputs = true};
  table[kQuantizedMatmul] = {.add = add_quantized_product,
                             .supports = takes_quantized_product,
                             .takes_epilogue = true,
                             .needs_dense_inputs = true};
}

}  // namespace reel::internal::vulkan
