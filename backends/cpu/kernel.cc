#include "reel/backends/cpu/kernel.h"

#include <cstring>

#include "reel/backends/cpu/isa.h"
#include "reel/core/base/map_each.h"

namespace reel::internal::cpu {
namespace {

std::optional<Layout> as_matrix(const Layout& layout) {
  if (layout.shape.empty()) return layout.reshaped({1, 1});
  const Shape outer(layout.shape.begin(), layout.shape.end() - 1);
  return layout.reshaped({element_count(outer), layout.shape.back()});
}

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

bool Rows::suit(const Layout& layout) {
  if (layout.is_dense()) return true;
  const std::optional<Layout> matrix = as_matrix(layout);
  return matrix && (matrix->shape[1] == 1 || matrix->strides[1] == 1);
}

Rows::Rows(const Layout& layout) {
  const Layout matrix = as_matrix(layout).value_or(Layout());
  count = matrix.shape[0];
  width = matrix.shape[1];
  stride = width > 0 ? matrix.strides[0] : 0;
}

double KernelCall::product_nanoseconds() const {
  constexpr double kNanosecondsPerByte = 0.025 / sizeof(float);
  const TypeRefs types(inputs.begin(), inputs.end());
  return kNanosecondsPerByte * static_cast<double>(item_size(result().dtype)) *
         op.terms({op, attributes, types});
}

Ref<Kernel> make_zero_kernel(const KernelCall& call) {
  const std::vector<std::int64_t> sizes = map_each(call.results, &Layout::bytes);
  return make_kernel({1, 0}, [sizes, first = call.inputs.size()](Buffers buffers, const Work&) {
    for (std::size_t i = 0; i < sizes.size(); ++i) std::memset(buffers[first + i], 0, sizes[i]);
  });
}

const KernelMaker* kernel_maker(const Op& op) {
  const KernelTable& makers = once_per_isa([] {
    auto* table = new KernelTable;
    add_attention_kernels(*table);
    add_convolution_kernels(*table);
    add_copy_kernels(*table);
    add_index_kernels(*table);
    add_pool_kernels(*table);
    add_product_kernels(*table);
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

}  // namespace reel::internal::cpu
