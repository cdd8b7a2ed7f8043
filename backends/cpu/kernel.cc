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

}  // namespace reel::internal::cpu
