#include "reel/autograd/slice_gradients.h"

#include <algorithm>
#include <map>
#include <utility>

#include "reel/autograd/sweeps.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// Fewer are padded one by one, which needs no gap's extent, and so suits a named dimension.
constexpr std::size_t kFewestToJoin = 8;

// Gradients by the position at which they start.
using Runs = std::multimap<std::int64_t, Tensor>;

// Takes out runs that do not overlap, and gives them with zeros between.
Tensor take_layer(Runs& runs, const Tensor& whole, std::int64_t axis) {
  std::vector<Tensor> parts;
  std::int64_t end = 0;
  const auto fill_to = [&](std::int64_t position) {
    if (position > end)
      parts.push_back(filled("slice", with_extent(whole.shape(), axis, position - end), 0, whole));
  };
  for (auto run = runs.begin(); run != runs.end(); run = runs.lower_bound(end)) {
    fill_to(run->first);
    end = run->first + run->second.size(axis);
    parts.push_back(std::move(runs.extract(run).mapped()));
  }
  fill_to(whole.size(axis));
  return concat(parts, axis);
}

}  // namespace

bool SliceGradients::hold(const Entry& entry, const Tensor& gradient) {
  if (entry.op() != &kSlice ||
      (entry.attributes().integer(3) != 1 && entry.attributes().integer(2) != 1))
    return false;
  pieces_[TensorAccess::origin(entry.input(0)).get()].push_back({&entry, gradient});
  return true;
}

void SliceGradients::deliver(const Origin& origin, Path& path) {
  const auto held = pieces_.extract(&origin);
  if (held.empty()) return;

  // By result and axis.
  std::map<std::pair<int, std::int64_t>, std::pair<Tensor, Runs>> groups;
  for (const auto& [slice, gradient] : held.mapped()) {
    const Tensor& whole = slice->input(0);
    if (held.mapped().size() < kFewestToJoin) {
      path.add_derivative(whole, input_gradients(*slice, {true}, {&gradient, 1}).front());
      continue;
    }
    const std::int64_t axis = slice->attributes().integer(0);
    const std::int64_t start = slice->attributes().integer(1);
    auto& group = groups[{TensorAccess::output(whole), axis}];
    group.first = whole;
    group.second.emplace(start < 0 ? start + whole.size(axis) : start, gradient);
  }
  for (auto& [key, group] : groups) {
    auto& [whole, runs] = group;
    while (!runs.empty()) path.add_derivative(whole, take_layer(runs, whole, key.second));
  }
}

}  // namespace reel::internal
