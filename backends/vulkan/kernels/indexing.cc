// Ops that take indices. Each is checked before it is used, and a bad one is left for the host.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/kernels/formulas.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/kernels/library.h"
#include "reel/backends/vulkan/kernels/shader.h"
#include "reel/core/primitives.h"

namespace reel::internal::vulkan {
namespace {

// Up to this many indices, each place of a scatter looks through them all. More are sorted first.
constexpr std::int64_t kMostUnsorted = 32;

// Declares `checked_index(i)`: a position below `extent`, or -1. The first bad index on the device
// is written to the fault record, with the extent and the op.
void declare_indices(Shader& shader, const Op& op, const Operand& indices, std::int64_t extent) {
  const DType dtype = indices.layout.dtype;
  shader.may_fail();
  shader.input("given", indices);
  shader.integers({{"extent", extent},
                   {"op", static_cast<std::int64_t>(op.index()) + 1},
                   {"least", &op == &kOneHot ? 0 : -extent}});
  shader.declare(instantiate(
      absl::Substitute(R"(
int checked_index(int i) {
  T index = given(i);
  if (index < T(0) ? index >= T(least) : index < T(extent)) return int(index) + (index < T(0) ? extent : 0);
  if (atomicCompSwap(fault.at[3], 0u, uint(op)) == 0u) {
    fault.at[0] = uint(index);
    fault.at[1] = $0;
    fault.at[2] = uint(extent);
  }
  return -1;
})",
                       dtype == DType::kI64 ? "uint(index >> 32)" : "index < T(0) ? ~0u : 0u"),
      dtype));
}

void add_take(Work& work, const Step& step) {
  const Operand& x = step.inputs[0];
  const Layout& result = step.results[0].layout;
  Shader shader(work, result.dtype);
  shader.input_by_offset("x", x);
  shader.locator("start", result.shape,
                 with_extent(x.layout.strides, std::ssize(result.shape) - 2, 0));
  shader.integer("row_step", x.layout.strides[-2]);
  shader.output("result", step.results[0]);
  declare_indices(shader, *step.op,
                  {step.inputs[1].buffer, step.inputs[1].layout.broadcast(result.shape)},
                  x.layout.shape[-2]);
  std::move(shader).launch_each(result.count(), R"(
    int row = checked_index(i);
    set_result(i, row < 0 ? T(0) : x(start(i) + row * row_step));)");
}

void add_one_hot(Work& work, const Step& step) {
  Shader shader(work, DType::kBool);
  shader.output("result", step.results[0]);
  declare_indices(shader, *step.op, step.inputs[0], step.attributes.integer(0));
  // With no classes, every label is still checked.
  std::move(shader).launch_each(
      std::max(step.results[0].layout.count(), step.inputs[0].layout.count()), R"(
    int label = checked_index(i / max(extent, 1));
    if (extent > 0) set_result(i, uint(label == i % extent));)");
}

// Each place gathers its own updates, in their order. So no two threads write one place, and every
// run gives the same bits.
void add_scatter(Work& work, const Step& step) {
  const Layout& result = step.results[0].layout;
  Operand lists = step.inputs[1];
  std::swap(lists.layout.shape[-1], lists.layout.shape[-2]);
  std::swap(lists.layout.strides[-1], lists.layout.strides[-2]);
  const std::int64_t length = lists.layout.shape[-1];

  const Operand places = work.scratch({DType::kI32, lists.layout.shape});
  Shader check(work, DType::kI32);
  check.output("result", places);
  declare_indices(check, *step.op, lists, result.shape[-2]);
  std::move(check).launch_each(lists.layout.count(), "    set_result(i, checked_index(i));");
  if (result.count() == 0) return;

  Shader shader(work, result.dtype);
  shader.input("updates", step.inputs[0]);
  shader.input("places", places);
  shader.output("result", step.results[0]);
  shader.integers({{"extent", result.shape[-2]},
                   {"width", result.shape[-1]},
                   {"lists", lists.layout.shape[-2]},
                   {"turns", length}});
  if (length > kMostUnsorted) {
    const Operand order = work.scratch(places.layout);
    add_sort(work, places, length, /*largest=*/false, order);
    shader.input("order", order);
    shader.declare(R"(
int turn_at(int list, int k) { return order(list + k); }
// How many of a list's places come before `place`.
int bound(int list, int place, int otherwise) {
  int low = 0;
  for (int end = turns; low < end;) {
    int middle = (low + end) / 2;
    if (places(list + order(list + middle)) < place) low = middle + 1; else end = middle;
  }
  return low;
})");
  } else {
    shader.declare(
        "int turn_at(int list, int k) { return k; }\nint bound(int list, int place, int otherwise) "
        "{ return otherwise; }");
  }
  std::move(shader).launch_each(
      result.count(),
      absl::Substitute(
          R"(
    int column = i % width, place = i / width % extent, matrix = i / width / extent;
    int list = (matrix * lists + column % lists) * turns;
    T total = T(0);
    for (int k = bound(list, place, 0), end = bound(list, place + 1, turns); k < end; ++k) {
      int turn = turn_at(list, k);
      if (places(list + turn) != place) continue;
      T value = updates((matrix * turns + turn) * width + column);
      total = $0;
    }
    set_result(i, total);)",
          step.op == &kScatter ? "value" : formula(kAdd, result.dtype, {"total", "value"})));
}

}  // namespace

void add_index_kernels(KernelTable& table) {
  table[kTake] = add_take;
  table[kTakeAlongAxis] = add_take;
  table[kOneHot] = add_one_hot;
  table[kScatter] = add_scatter;
  table[kScatterAdd] = add_scatter;
}

}  // namespace reel::internal::vulkan
