#include "reel/graph/plan/memory_order.h"

#include <algorithm>

namespace reel::internal {

Layout in_order(const TensorType& type, const Shape& order) {
  Layout layout = Layout::dense(type);
  const Layout stored = Layout::dense(layout.transposed(order));
  for (std::int64_t i = 0; i < std::ssize(order); ++i) layout.strides[order[i]] = stored.strides[i];
  return layout;
}

std::optional<Shape> common_order(std::span<const Operand> operands) {
  std::optional<Shape> order;
  std::int64_t largest = 0;
  bool is_disputed = false;
  for (const Operand& operand : operands) {
    const std::optional<Shape> own = operand.layout.memory_order();
    const std::int64_t count = operand.layout.count();
    if (!own || count < largest) continue;
    is_disputed = count == largest && (is_disputed || own != order);
    order = own;
    largest = count;
  }
  return is_disputed ? std::nullopt : order;
}

std::optional<Layout> with_same_innermost(const Layout& source, const TensorType& result) {
  // How many elements, in row-major order, lie between two that are neighbours in memory.
  std::int64_t distance = 1;
  std::int64_t axis = std::ssize(source.shape) - 1;
  for (; axis >= 0 && (source.shape[axis] == 1 || source.strides[axis] != 1); --axis)
    distance *= source.shape[axis];
  if (axis < 0) return std::nullopt;

  Shape order = all_axes(result.shape.size());
  auto innermost = order.end() - 1;
  for (std::int64_t span = result.shape.back(); span <= distance;)
    span *= result.shape[*--innermost];
  if (innermost + 1 == order.end()) return std::nullopt;
  std::rotate(innermost, innermost + 1, order.end());
  return in_order(result, order);
}

}  // namespace reel::internal
