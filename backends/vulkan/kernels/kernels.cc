#include "reel/backends/vulkan/kernels/kernels.h"

#include <algorithm>

#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

const KernelTable& kernels() {
  static const KernelTable& all = *new KernelTable([] {
    KernelTable table;
    for (const auto add :
         {add_attention_kernels, add_convolution_kernels, add_copy_kernels, add_factor_kernels,
          add_fourier_kernels, add_index_kernels, add_pool_kernels, add_product_kernels,
          add_quantized_kernels, add_routed_kernels, add_row_kernels, add_running_kernels,
          add_scatter_kernels, add_small_matrix_kernels, add_sort_kernels, add_source_kernels,
          add_update_kernels})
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

// Without the feature an i64 is two words, which are enough to count with, as batch norm does.
bool counts_in_words(const Op& op) {
  return std::ranges::count(std::array{&kScalar, &kCopy, &kConcat, &kWhere, &kAdd}, &op) > 0;
}

void check_dtypes(const LaunchList& list, const Step& step) {
  SmallVector<DType, 16> values;
  for (const Operand& input : step.inputs) values.push_back(input.layout.dtype);
  const auto check = [&](const Op& op, DType dtype) {
    if (dtype != DType::kI64 || !counts_in_words(op)) check_dtype(list, op, dtype);
  };
  for (const auto& [op, dtype, arguments] : step.program) {
    check(*op, dtype);
    for (const int argument : arguments) check(*op, values[argument]);
    values.push_back(dtype);
  }
  if (!is_loop(step.op->kind)) {
    for (const DType dtype : values) check(*step.op, dtype);
  }
  if (step.op->kind == OpKind::kElementwise) return;
  for (const Operand& result : step.results) check(*step.op, result.layout.dtype);
}

}  // namespace

const Kernel* find_kernel(const Op& op) {
  static constexpr Kernel kOfMaps{.add = add_loop};
  static constexpr Kernel kOfReductions{.add = add_loop, .takes_epilogue = true};
  if (op.kind == OpKind::kElementwise) return &kOfMaps;
  return op.kind == OpKind::kReduction ? &kOfReductions : kernels().find(op);
}

bool supports(const Call& call, const Features& features) {
  const Kernel* kernel = find_kernel(call.op);
  if (kernel == nullptr) return false;
  return kernel->supports != nullptr ? kernel->supports(call, features)
                                     : !call.needs_other_dtypes();
}

void add_launches(LaunchList& list, const FusedStep& step) {
  list.op = step.op;
  check_dtypes(list, step);
  for (const auto* loop : {&step.prologues[0], &step.prologues[1], &step.epilogue}) {
    if (*loop) check_dtypes(list, **loop);
  }
  const auto is_empty = [](const Operand& result) { return result.layout.count() == 0; };
  if (std::ranges::all_of(step.results, is_empty) && !step.op->can_fail) return;
  find_kernel(*step.op)->add(list, step);
}

}  // namespace reel::internal::vulkan
