#include "reel/backends/cpu/loops/loop_nest.h"

#include <algorithm>
#include <ranges>

namespace reel::internal::cpu {
namespace {

// An operand that lies across the rows is read in tiles this narrow, whose lines stay in the cache.
constexpr std::int64_t kTransposedWidth = 64;

// A reduction follows its first whole input through memory, if that leaves the result's axes in
// order.
Shape axis_order(const LayoutRefs& operands, const Shape& reduced_axes) {
  const Layout& input = *operands[0];
  Shape given = all_axes(input.shape.size());
  if (reduced_axes.empty()) return given;
  const auto whole = std::ranges::find_if(
      operands, [](const Layout* each) { return each->memory_order().has_value(); });
  const Shape order = whole != operands.end() ? (*whole)->memory_order().value_or(given) : given;
  auto kept = order | std::views::filter([&](std::int64_t axis) {
                return input.shape[axis] > 1 && std::ranges::count(reduced_axes, axis) == 0;
              });
  return std::ranges::is_sorted(kept) ? order : given;
}

}  // namespace

LoopNest::LoopNest(const LayoutRefs& operands, const Shape& reduced_axes) {
  for (const Layout* operand : operands)
    item_sizes_.push_back(static_cast<std::int8_t>(item_size(operand->dtype)));

  // Axes of extent 1 go, and neighbours that every operand steps through evenly become one.
  const Shape& shape = operands[0]->shape;
  for (const std::int64_t i : axis_order(operands, reduced_axes)) {
    if (shape[i] == 1) continue;
    Axis axis{shape[i], std::ranges::count(reduced_axes, i) > 0};
    for (const Layout* operand : operands) axis.strides.push_back(operand->strides[i]);
    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (!outer_.empty() && std::ranges::equal(outer_.back().strides, axis.strides, continues)) {
      axis.extent *= outer_.back().extent;
      outer_.pop_back();
    }
    outer_.push_back(std::move(axis));
  }

  // In a reduction, one side of a tile is reduced and the other is kept.
  const bool any_reduced = std::ranges::any_of(outer_, &Axis::reduced);
  columns_ = take_innermost(!outer_.empty() && outer_.back().reduced);
  rows_ = take_innermost(any_reduced && !columns_.reduced);
  if (rows_.extent == 1) std::ranges::fill(rows_.strides, 0);
}

LoopNest::Axis LoopNest::take_innermost(bool reduced) {
  for (std::size_t i = outer_.size(); i-- > 0;) {
    if (outer_[i].reduced != reduced) continue;
    Axis axis = std::move(outer_[i]);
    outer_.erase(&outer_[i]);
    return axis;
  }
  return {1, reduced, repeated(item_sizes_.size(), 1)};
}

void LoopNest::cut(std::int64_t capacity, std::int64_t most_reduced) {
  const auto is_far = [](std::int64_t stride) { return std::abs(stride) > 1; };
  std::int64_t most_columns = capacity;
  if (reduces()) most_columns = columns_.reduced ? most_reduced : kLongestFold;
  if (rows_.extent > 1 && std::ranges::any_of(columns_.strides, is_far))
    most_columns = kTransposedWidth;
  tile_.columns = std::min({columns_.extent, most_columns, capacity});
  tile_.rows =
      std::min({rows_.extent, capacity / tile_.columns, reduces() ? kLongestFold : capacity});
  if (rows_.reduced) tile_.rows = std::min(tile_.rows, most_reduced);

  add_loop(columns_, tile_.columns, &Extent::columns);
  add_loop(rows_, tile_.rows, &Extent::rows);
  for (const Axis& axis : std::views::reverse(outer_)) add_loop(axis, 1, nullptr);
}

void LoopNest::add_loop(const Axis& axis, std::int64_t span, std::int64_t Extent::* side) {
  if (axis.extent == span) return;
  loops_.push_back({axis, span, divide_up(axis.extent, span), side});
  (axis.reduced ? tiles_per_block_ : blocks_) *= loops_.back().count;
}

LoopNest::Extent LoopNest::advance(std::int64_t block, std::int64_t index, Tile* tiles) const {
  Extent extent = tile_;
  for (const auto& [axis, span, count, side] : loops_) {
    std::int64_t& counter = axis.reduced ? index : block;
    const std::int64_t position = counter % count * span;
    counter /= count;
    if (side != nullptr) extent.*side = std::min(span, axis.extent - position);
    for (std::size_t i = 0; i < item_sizes_.size(); ++i)
      tiles[i].data += position * axis.strides[i] * item_sizes_[i];
  }
  return extent;
}

}  // namespace reel::internal::cpu
