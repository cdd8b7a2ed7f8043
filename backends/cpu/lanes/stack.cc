#include "reel/backends/cpu/lanes/stack.h"

namespace reel::internal::cpu {
namespace {

// The leading axes as one, unless that takes a copy.
std::optional<Layout> merged_leading(const Layout& layout, std::size_t leading) {
  const auto rank = static_cast<std::int64_t>(leading);
  const Layout outer{{layout.dtype, sub_shape(layout.shape, 0, rank)},
                     sub_shape(layout.strides, 0, rank)};
  return outer.reshaped({outer.count()});
}

}  // namespace

Stack::Stack(const Layout& layout, std::size_t leading) : dtype(layout.dtype) {
  count = element_count(sub_shape(layout.shape, 0, static_cast<std::int64_t>(leading)));
  if (const std::optional<Layout> outer = merged_leading(layout, leading);
      outer && layout.count() > 0)
    stride = outer->strides[0];
  const std::size_t inner = layout.shape.size() - leading;
  if (inner > 0) columns = layout.shape[-1];
  if (inner > 1) rows = layout.shape[-2];
  const bool is_by_columns = rows > 1 && columns > 1 && layout.strides[-1] != 1;
  (is_by_columns ? column_stride : row_stride) = is_by_columns ? rows : columns;
}

bool Stack::suits(const Layout& layout) {
  if (layout.count() == 0) return true;
  const Stack stack(layout, layout.shape.size() - 2);
  return merged_leading(layout, layout.shape.size() - 2) &&
         (stack.rows == 1 || stack.row_stride == layout.strides[-2]) &&
         (stack.columns == 1 || stack.column_stride == layout.strides[-1]);
}

Stacks Stack::all_of(const KernelCall& call) {
  Stacks stacks;
  for (const LayoutRefs* operands : {&call.inputs, &call.results}) {
    for (const Layout* layout : *operands)
      stacks.push_back({*layout, call.input(0).shape.size() - 2});
  }
  return stacks;
}

Stack Stack::transposed() const {
  Stack other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.row_stride, other.column_stride);
  return other;
}

}  // namespace reel::internal::cpu
