#include "reel/backends/vulkan/kernels/kernels.h"

#include <algorithm>

namespace reel::internal::vulkan {
namespace {

const KernelTable& kernels() {
  static const KernelTable& all = *new KernelTable([] {
    KernelTable table;
    for (const auto add :
         {add_copy_kernels, add_index_kernels, add_product_kernels, add_row_kernels,
          add_sort_kernels, add_source_kernels, add_update_kernels})
      add(table);
    return table;
  }());
  return all;
}

void check_dtype(const LaunchList& list, const Op& op, DType dtype) {
  const char* missing = nullptr;
  if (real_dtype(dtype) == DType::kF64 && !list.features.f64) missing = "shaderFloat64";
  if (dtype == DType::kI64 && !list.features.i64) missing = "shaderInt64";
  if (missing != nullptr) {
    fail(ErrorKind::kDevice, op.name, ": ", list.device, " cannot compute with ", dtype,
         ", since it lacks the feature ", missing);
  }
}

}  // namespace

bool has_kernel(const Op& op) { return is_loop(op.kind) || kernels().find(op) != nullptr; }

void add_launches(LaunchList& list, const Step& step) {
  list.op = step.op;
  for (const Instruction& instruction : step.program)
    check_dtype(list, *instruction.op, instruction.dtype);
  for (const auto* operands : {&step.inputs, &step.results}) {
    for (const Operand& operand : *operands) check_dtype(list, *step.op, operand.layout.dtype);
  }
  const auto is_empty = [](const Operand& result) { return result.layout.count() == 0; };
  if (std::ranges::all_of(step.results, is_empty) && !step.op->can_fail) return;
  if (is_loop(step.op->kind)) return add_loop(list, step);
  (*kernels().find(*step.op))(list, step);
}

}  // namespace reel::internal::vulkan
