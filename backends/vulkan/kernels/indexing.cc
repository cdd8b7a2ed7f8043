// Ops that read by index. Each index is checked before it is used, and a bad one is left for the
// host.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/sparse_rows.h"

namespace reel::internal::vulkan {
namespace {

// Declares `checked_index(i)`: a position below `extent`, or -1. With an `op`, the first bad index
// is written to the thread's fault record, with the extent and that op.
void declare_indices(Shader& shader, const Op* op, const Operand& indices, std::int64_t extent) {
  const DType dtype = indices.layout.dtype;
  if (op != nullptr) shader.may_fail();
  shader.input("given", indices);
  shader.integers({{"extent", extent},
                   {"op", op != nullptr ? static_cast<std::int64_t>(op->index()) + 1 : 0},
                   {"least", op == &kOneHot ? 0 : -extent}});
  shader.declare(
      absl::Substitute(R"(
int checked_index(int i) {
  T index = given(i);
  if (index < T(0) ? index >= T(least) : index < T(extent)) return int(index) + (index < T(0) ? extent : 0);
  if (op != 0 && atomicCompSwap(FAULT.at[3], 0u, uint(op)) == 0u) {
    FAULT.at[0] = uint(index);
    FAULT.at[1] = $0;
    FAULT.at[2] = uint(extent);
  }
  return -1;
})",
                       dtype == DType::kI64 ? "uint(index >> 32)" : "index < T(0) ? ~0u : 0u"),
      dtype);
}

void add_take(LaunchList& list, const FusedStep& step) {
  const Operand& x = step.inputs[0];
  const Layout& result = step.results[0].layout;
  const Op* op = step.op->can_fail ? step.op : nullptr;
  if (result.count() == 0) add_places(list, op, step.inputs[1], x.layout.shape[-2]);
  const AxisList starts(result.shape,
                        with_extent(x.layout.strides, std::ssize(result.shape) - 2, 0));
  const bool moves_quads = step.inputs[1].layout.shape[-1] == 1 && result.shape[-1] % 4 == 0 &&
                           starts.runs_in_quads() && x.layout.strides[-2] % 4 == 0 &&
                           list.starts_quad(x) && !is_complex(result.dtype);
  const Width width = moves_quads ? Width::kQuad : Width::kOne;
  Shader shader(list, result.dtype);
  shader.input_by_offset("x", x, width);
  shader.locator("start", starts);
  shader.integer("row_step", x.layout.strides[-2]);
  shader.output("result", step.results[0], width);
  shader.lanes(width);
  declare_indices(shader, op, step.inputs[1].broadcast(result.shape), x.layout.shape[-2]);
  std::move(shader).launch_each(result.count(),
                                absl::Substitute(R"(
  int row = checked_index(i);
  set_result(i, row < 0 ? V(0) : $0(x(start(i) + row * row_step)));)",
                                                 moves_quads ? "unpacked_T" : "T"),
                                width);
}

void add_one_hot(LaunchList& list, const FusedStep& step) {
  Shader shader(list, DType::kBool);
  shader.output("result", step.results[0]);
  shader.divisor("classes", step.attributes.integer(0));
  declare_indices(shader, step.op, step.inputs[0], step.attributes.integer(0));
  // With no classes, every label is still checked.
  std::move(shader).launch_each(
      std::max(step.results[0].layout.count(), step.inputs[0].layout.count()), R"(
  int row = over_classes(i), label = checked_index(row);
  if (extent > 0) set_result(i, uint(label == i - row * classes));)");
}

void add_index_check(LaunchList& list, const FusedStep& step) {
  Shader shader(list, step.results[0].layout.dtype);
  shader.output("result", step.results[0]);
  declare_indices(shader, step.attributes.flag(1) ? &kScatterAdd : &kScatter, step.inputs[0],
                  step.attributes.integer(0));
  std::move(shader).launch_each(step.results[0].layout.count(), R"(
  checked_index(i);
  set_result(i, given(i));)");
}

}  // namespace

Operand add_places(LaunchList& list, const Op* op, const Operand& indices, std::int64_t extent) {
  Operand places = list.scratch({DType::kI32, indices.layout.shape});
  Shader shader(list, DType::kI32);
  shader.output("result", places);
  declare_indices(shader, op, indices, extent);
  std::move(shader).launch_each(indices.layout.count(), "  set_result(i, checked_index(i));");
  return places;
}

void add_index_kernels(KernelTable& table) {
  for (const Op* op : {&kTake, &kTakeAlongAxis, &kReadRows}) table[*op] = {add_take};
  table[kOneHot] = {add_one_hot};
  table[kCheckIndices] = {add_index_check};
}

}  // namespace reel::internal::vulkan
