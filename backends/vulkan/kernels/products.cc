// Matrix products: a contraction, or for thin or tiny ones a fused reduction.

#include "reel/backends/vulkan/kernels/contraction.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"

namespace reel::internal::vulkan {
namespace {

// With this few rows or columns, a tile would be mostly padding.
constexpr std::int64_t kThin = 4;

// With this few multiplications, a GPU spends longer on a tile's barriers and stages than on them.
constexpr std::int64_t kFewTerms = 1 << 16;

// A factor is loaded once for each tile along the other's lines, and a prologue would run as often.
constexpr std::int64_t kMostLinesBesidePrologue = 128;

bool is_reduction(const Step& step, const Features& features) {
  const Layout& result = step.results[0].layout;
  const std::int64_t depth = step.inputs[0].layout.shape[step.attributes.flag(0) ? -2 : -1];
  return std::min(result.shape[-2], result.shape[-1]) <= kThin ||
         (!features.is_software && result.count() <= kFewTerms / std::max<std::int64_t>(depth, 1));
}

// Both factors as `[..., rows, depth, columns]`, multiplied and summed in one loop.
void add_reduced_product(LaunchList& list, Operand a, Operand b, const Finish& finish) {
  const std::int64_t rank = std::ssize(a.layout.shape);
  a.layout.shape.push_back(b.layout.shape[-1]);
  a.layout.strides.push_back(0);
  b.layout.shape = a.layout.shape;
  b.layout.strides.insert(b.layout.strides.end() - 2, 0);
  const DType summed = finish.type().dtype;
  Step loop{&kSum, {Shape{rank - 1}}, {}, {a, b}};
  SmallVector<int, 3> factors = {0, 1};
  for (int& factor : factors) {
    if (loop.inputs[factor].layout.dtype == summed) continue;
    loop.program.push_back({&kCast, summed, {factor}});
    factor = loop.kept_value(0);
  }
  loop.program.push_back({&kMultiply, summed, factors});
  add_reduction(list, loop, finish);
}

// Of `[..., lines, depth]`.
Factor matrix_factor(const Operand& x, const std::optional<Step>& prologue) {
  const auto& [shape, strides] = std::tie(x.layout.shape, x.layout.strides);
  const std::int64_t leading = std::ssize(shape) - 2;
  return {.operand = x,
          .matrices = {sub_shape(shape, 0, leading), sub_shape(strides, 0, leading)},
          .lines = {Axis{shape[-2], strides[-2]}},
          .depths = {Axis{shape[-1], strides[-1]}},
          .prologue = prologue};
}

void add_product(LaunchList& list, const FusedStep& step) {
  const Operand a = step.attributes.flag(0) ? step.inputs[0].transposed() : step.inputs[0];
  const Operand b = step.attributes.flag(1) ? step.inputs[1].transposed() : step.inputs[1];
  const Layout& result = step.results[0].layout;
  std::optional<Operand> addend;
  if (step.inputs.size() > 2) addend = step.inputs[2].broadcast(result.shape);
  const Finish finish(step, addend);
  if (is_reduction(step, list.features)) return add_reduced_product(list, a, b, finish);

  const std::int64_t rows = result.shape[-2];
  const std::int64_t columns = result.shape[-1];
  const Contraction product{.a = matrix_factor(a, step.prologues[0]),
                            .b = matrix_factor(b.transposed(), step.prologues[1]),
                            .matrices = {Axis{result.count() / (rows * columns), rows * columns}},
                            .rows = {Axis{rows, columns}},
                            .columns = {Axis{columns, 1}}};
  add_contractions(list, {&product, 1}, finish);
}

bool takes_product(const Call& call, const Features& /*features*/) { return has_real_inputs(call); }

bool gains_from_prologue(const Step& step, std::size_t input, const Features& features) {
  return !is_reduction(step, features) &&
         step.results[0].layout.shape[input == 0 ? -1 : -2] <= kMostLinesBesidePrologue;
}

}  // namespace

void add_product_kernels(KernelTable& table) {
  for (const Op* op : {&kMatmul, &kMatmulAdd})
    table[*op] = {add_product, takes_product, /*takes_epilogue=*/true, gains_from_prologue};
}

}  // namespace reel::internal::vulkan
