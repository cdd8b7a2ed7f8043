#include "reel/autograd/slice_gradients.h"

#include <algorithm>
#include <map>
#include <utility>

#include "reel/autograd/path.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// Fewer, unless they leave no gap, are padded one by one. That needs no gap's extent, and so suits
// a named dimension.
constexpr std::size_t kFewestToJoin = 8;

struct Run {
  const Entry* slice;
  Tensor gradient;
};

// By the position at which they start.
using Runs = std::multimap<std::int64_t, Run>;

SlicePositions positions_of(const Entry& slice) {
  return {slice.attributes(), slice.input(0).size(slice.attributes().integer(0))};
}

// Whether there are several, which cover the axis once.
bool are_a_split(const Runs& runs, const Tensor& whole, std::int64_t axis) {
  std::int64_t end = 0;
  for (const auto& [start, run] : runs) {
    if (start != std::exchange(end, start + run.gradient.size(axis))) return false;
  }
  return runs.size() > 1 && end == whole.size(axis);
}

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
    end = run->first + run->second.gradient.size(axis);
    parts.push_back(std::move(runs.extract(run).mapped().gradient));
  }
  fill_to(whole.size(axis));
  return concat(parts, axis);
}

}  // namespace

bool SliceGradients::hold(const Entry& entry, const Tensor& gradient) {
  if (entry.op() != &kSlice) return false;
  if (const SlicePositions at = positions_of(entry);
      at.count == 0 || (at.step != 1 && at.count != 1))
    return false;
  pieces_[origin_of(entry.input(0))].push_back({&entry, gradient});
  return true;
}

void SliceGradients::deliver(const Origin& origin, Path& path) {
  const auto held = pieces_.extract(&origin);
  if (held.empty()) return;

  // By result and axis.
  std::map<std::pair<int, std::int64_t>, Runs> groups;
  for (const auto& [slice, gradient] : held.mapped()) {
    const Tensor& whole = slice->input(0);
    const std::int64_t axis = slice->attributes().integer(0);
    groups[{TensorAccess::output(whole), axis}].emplace(positions_of(*slice).first,
                                                        Run{slice, gradient});
  }
  for (auto& [key, runs] : groups) {
    const Tensor& whole = runs.begin()->second.slice->input(0);
    if (runs.size() >= kFewestToJoin || are_a_split(runs, whole, key.second)) {
      while (!runs.empty()) path.add_derivative(whole, take_layer(runs, whole, key.second));
    }
    for (const auto& [start, run] : runs)
      path.add_derivative(whole, input_gradients(*run.slice, {true}, {&run.gradient, 1}).front());
  }
}

}  // namespace reel::internal
