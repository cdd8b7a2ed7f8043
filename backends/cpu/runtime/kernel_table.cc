#include "reel/backends/cpu/runtime/kernel_table.h"

#include <algorithm>
#include <vector>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/loops/loop_kernel.h"

namespace reel::internal::cpu {
namespace {

Ref<Kernel> make_host_kernel(const KernelCall& call) {
  std::vector<TensorType> types;
  for (const LayoutRefs* operands : {&call.inputs, &call.results}) {
    for (const Layout* operand : *operands) types.push_back(*operand);
  }
  const Work work{1, 200 + static_cast<double>(call.result().count())};
  return make_kernel(
      work, [&op = call.op, attributes = call.attributes, types](Buffers buffers, const Work&) {
        SmallVector<HostOperand, 8> operands;
        for (const TensorType& type : types) operands.push_back({&type, buffers[operands.size()]});
        op.run_on_host(op, attributes, operands);
      });
}

}  // namespace

const KernelMaker* kernel_maker(const Op& op) {
  const KernelTable& makers = once_per_isa([] {
    auto* table = new KernelTable;
    add_attention_kernels(*table);
    add_convolution_kernels(*table);
    add_copy_kernels(*table);
    add_fourier_kernels(*table);
    add_index_kernels(*table);
    add_matrix_kernels(*table);
    add_pool_kernels(*table);
    add_product_kernels(*table);
    add_quantized_kernels(*table);
    add_random_kernels(*table);
    add_routed_kernels(*table);
    add_row_kernels(*table);
    add_running_kernels(*table);
    add_sort_kernels(*table);
    add_source_kernels(*table);
    add_update_kernels(*table);
    return table;
  });
  static constexpr KernelMaker kOfUsers{make_host_kernel, KernelMaker::accepts_dense};
  return op.run_on_host != nullptr ? &kOfUsers : makers.find(op);
}

Ref<Kernel> make_op_kernel(const KernelCall& call) {
  // An empty tensor may have any number of rows, and nothing is to be gained by visiting them.
  // Indices, which come last, still have to be checked.
  const auto is_empty = [](const Layout* layout) { return layout->count() == 0; };
  if (std::ranges::all_of(call.results, is_empty) &&
      (!call.op.can_fail || is_empty(call.inputs.back()))) {
    return make_kernel({1, 0}, [](Buffers, const Work&) {});
  }
  return kernel_maker(call.op)->make(call);
}

Ref<Kernel> make_step_kernel(const Step& step) {
  LayoutRefs inputs;
  LayoutRefs results;
  for (const Operand& input : step.inputs) inputs.push_back(&input.layout);
  for (const Operand& result : step.results) results.push_back(&result.layout);
  const KernelCall call{*step.op, step.attributes, inputs, results};
  return is_loop(step.op->kind) ? make_loop_kernel(call, step.program, step.kept)
                                : make_op_kernel(call);
}

}  // namespace reel::internal::cpu
