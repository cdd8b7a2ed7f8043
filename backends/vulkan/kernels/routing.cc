// Routed products. The rows are sorted by their expert on the device, and each expert's contraction
// then picks its own, so that no expert runs on another's rows.

#include "reel/graph/fused/routing.h"

#include "reel/backends/vulkan/kernels/contraction.h"
#include "reel/backends/vulkan/kernels/kernels.h"

namespace reel::internal::vulkan {
namespace {

// The selection of the first of `experts`. The rows that have none come after the last one's.
Selection add_selection(LaunchList& list, const Operand& route, std::int64_t experts,
                        bool is_of_rows) {
  const std::int64_t rows = route.layout.count();
  const Operand numbers = list.scratch({DType::kI32, {rows}});
  const Selection selection{list.scratch(numbers.layout),
                            list.scratch({DType::kI32, {experts + 2}}), 0, is_of_rows,
                            1 / static_cast<double>(experts)};
  Shader bounded(list, DType::kI32);
  bounded.input("route", route);
  bounded.output("result", numbers);
  bounded.integer("experts", experts);
  std::move(bounded).launch_each(rows, "  set_result(i, int(min(uint(route(i)), uint(experts))));");
  add_sort(list, numbers, rows, /*largest=*/false, selection.order);

  Shader starts(list, DType::kI32);
  starts.input("numbers", numbers);
  starts.input("order", selection.order);
  starts.output("result", selection.starts);
  starts.integer("rows", rows);
  std::move(starts).launch_each(experts + 2, R"(
  int low = 0;
  for (int end = rows; low < end;) {
    int middle = low + (end - low) / 2;
    if (numbers(order(middle)) < i) low = middle + 1; else end = middle;
  }
  set_result(i, low);)");
  return selection;
}

// A matrix whose rows are the lines.
Factor rows_factor(const Operand& x) {
  return {.operand = x,
          .lines = {Axis{x.layout.shape[0], x.layout.strides[0]}},
          .depths = {Axis{x.layout.shape[1], x.layout.strides[1]}}};
}

Contraction selected_product(const Operand& a, const Operand& b, Selection selection,
                             std::int64_t number) {
  selection.number = number;
  const std::int64_t columns = b.layout.shape[0];
  return {.a = rows_factor(a),
          .b = rows_factor(b),
          .rows = {Axis{a.layout.shape[0], columns}},
          .columns = {Axis{columns, 1}},
          .selection = std::move(selection)};
}

void add_routed_matmul(LaunchList& list, const FusedStep& step) {
  const std::int64_t experts = std::ssize(step.inputs) - 2;
  const Selection selection = add_selection(list, step.inputs[1], experts, /*is_of_rows=*/true);
  std::vector<Contraction> parts;
  for (std::int64_t number = 0; number <= experts; ++number) {
    const Operand& matrix = step.inputs[2 + number % experts];
    parts.push_back(selected_product(
        step.inputs[0], step.attributes.flag(0) ? matrix : matrix.transposed(), selection, number));
  }
  // The rows with no expert are sums of nothing.
  parts.back().a.depths = {Axis{0, 1}};
  add_contractions(list, parts, Finish(step));
}

void add_routed_outer(LaunchList& list, const FusedStep& step) {
  const std::int64_t experts = std::ssize(step.results);
  const Selection selection = add_selection(list, step.inputs[1], experts, /*is_of_rows=*/false);
  for (std::int64_t number = 0; number < experts; ++number) {
    const Contraction sums = selected_product(step.inputs[0].transposed(),
                                              step.inputs[2].transposed(), selection, number);
    add_contractions(list, {&sums, 1}, Finish(step.results[number]));
  }
}

bool has_routed_rows(const Call& call, const Features& /*features*/) {
  return has_real_inputs(call) && call.shape(0)[0] > 0;
}

}  // namespace

void add_routed_kernels(KernelTable& table) {
  table[kRoutedMatmul] = {add_routed_matmul, has_routed_rows, /*takes_epilogue=*/true};
  table[kRoutedOuter] = {add_routed_outer, has_routed_rows};
}

}  // namespace reel::internal::vulkan
