// Ops that take indices. Each is checked before it is used, and a bad one is left for the host.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/codegen/library.h"
#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

// Up to this many indices, each place of a scatter looks through them all. More are sorted first.
constexpr std::int64_t kMostUnsorted = 32;
constexpr std::int64_t kBlock = 256;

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

// The indices as positions, in i32.
Operand add_check(LaunchList& list, const Op& op, const Operand& indices, std::int64_t extent) {
  Operand places = list.scratch({DType::kI32, indices.layout.shape});
  Shader shader(list, DType::kI32);
  shader.output("result", places);
  declare_indices(shader, op, indices, extent);
  std::move(shader).launch_each(indices.layout.count(), "    set_result(i, checked_index(i));");
  return places;
}

void add_take(LaunchList& list, const Step& step) {
  const Operand& x = step.inputs[0];
  const Layout& result = step.results[0].layout;
  if (result.count() == 0) add_check(list, *step.op, step.inputs[1], x.layout.shape[-2]);
  Shader shader(list, result.dtype);
  shader.input_by_offset("x", x);
  shader.locator("start", result.shape,
                 with_extent(x.layout.strides, std::ssize(result.shape) - 2, 0));
  shader.integer("row_step", x.layout.strides[-2]);
  shader.output("result", step.results[0]);
  declare_indices(shader, *step.op, step.inputs[1].broadcast(result.shape), x.layout.shape[-2]);
  std::move(shader).launch_each(result.count(), R"(
    int row = checked_index(i);
    set_result(i, row < 0 ? T(0) : x(start(i) + row * row_step));)");
}

void add_one_hot(LaunchList& list, const Step& step) {
  Shader shader(list, DType::kBool);
  shader.output("result", step.results[0]);
  declare_indices(shader, *step.op, step.inputs[0], step.attributes.integer(0));
  // With no classes, every label is still checked.
  std::move(shader).launch_each(
      std::max(step.results[0].layout.count(), step.inputs[0].layout.count()), R"(
    int label = checked_index(i / max(extent, 1));
    if (extent > 0) set_result(i, uint(label == i % extent));)");
}

// Lists of updates, sorted by place. With each whole block's sum at hand, a place that most of them
// name does not keep one thread busy for long.
constexpr std::string_view kSortedScatter = R"(
    int end = count_before(list, place + 1);
    for (int k = max(count_before(list, place), adds != 0 ? 0 : end - 1); k < end;) {
      bool is_block = k % kBlock == 0 && k + kBlock <= end;
      total = plus(total, is_block ? block_sums((matrix * (turns / kBlock) + k / kBlock) * width + column)
                                   : update(matrix, order(list + k), column));
      k += is_block ? kBlock : 1;
    })";

constexpr std::string_view kUnsortedScatter = R"(
    for (int turn = 0; turn < turns; ++turn) {
      if (places(list + turn) == place) total = plus(adds != 0 ? total : T(0), update(matrix, turn, column));
    })";

// Each place gathers its own updates, in their order. So no two threads write one place, and every
// run gives the same bits.
void add_scatter(LaunchList& list, const Step& step) {
  const Layout& result = step.results[0].layout;
  const Operand lists = step.inputs[1].transposed();
  const Operand places = add_check(list, *step.op, lists, result.shape[-2]);
  if (result.count() == 0) return;

  const std::int64_t turns = lists.layout.shape[-1];
  // In its body, element i is of `matrix`, `place` and `column`. Its indices start at `list`.
  const auto shader_into = [&](const Operand& target) {
    Shader shader(list, result.dtype);
    shader.input("updates", step.inputs[0]);
    shader.output("result", target);
    shader.integers({{"extent", target.layout.shape[-2]},
                     {"width", result.shape[-1]},
                     {"lists", lists.layout.shape[-2]},
                     {"turns", turns},
                     {"adds", step.op == &kScatterAdd ? 1 : 0}});
    shader.declare(absl::Substitute(R"(
const int kBlock = $0;
T plus(T a, T b) { return $1; }
T update(int matrix, int turn, int column) { return updates((matrix * turns + turn) * width + column); })",
                                    kBlock, formula(kAdd, result.dtype, {"a", "b"})));
    return shader;
  };
  const auto launch = [](Shader shader, const Operand& target, std::string_view body) {
    std::move(shader).launch_each(target.layout.count(), absl::Substitute(R"(
    int column = i % width, place = i / width % extent, matrix = i / width / extent;
    int list = (matrix * lists + column % lists) * turns;
    T total = T(0);$0
    set_result(i, total);)",
                                                                          body));
  };

  Shader gather = shader_into(step.results[0]);
  gather.input("places", places);
  if (turns <= kMostUnsorted) return launch(std::move(gather), step.results[0], kUnsortedScatter);

  const Operand order = list.scratch(places.layout);
  add_sort(list, places, turns, /*largest=*/false, order);
  const Operand block_sums = list.scratch(
      {result.dtype, with_extent(result.shape, std::ssize(result.shape) - 2, turns / kBlock)});
  Shader blocks = shader_into(block_sums);
  blocks.input("order", order);
  launch(std::move(blocks), block_sums, R"(
    for (int k = 0; k < kBlock; ++k) total = plus(total, update(matrix, order(list + place * kBlock + k), column));)");

  gather.input("order", order);
  gather.input("block_sums", block_sums);
  gather.declare(R"(
int count_before(int list, int place) {
  int low = 0;
  for (int end = turns; low < end;) {
    int middle = low + (end - low) / 2;
    if (places(list + order(list + middle)) < place) low = middle + 1; else end = middle;
  }
  return low;
})");
  launch(std::move(gather), step.results[0], kSortedScatter);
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
