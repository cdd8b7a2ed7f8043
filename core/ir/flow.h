#pragma once

#include <vector>

#include "reel/core/ir/function.h"

// Which values of a body feed which. An op is taken to feed each of its results from each input.
namespace reel::internal {

// A bool for each of some inputs or outputs.
using Mask = SmallVector<bool, 8>;

struct Flow {
  // Whether to follow only the ways that a derivative can take.
  bool of_derivatives = false;
  // Of a loop's body: how many of its first outputs become its first inputs in the next turn.
  std::size_t carries = 0;
};

// The values that a search has come to.
struct Reach {
  std::vector<bool> values;
  // The same for each input and each output. A carry is in both lists or in neither.
  Mask inputs;
  Mask outputs;
};

// What depends on the inputs that `from` picks, and what the outputs that it picks depend on.
Reach reach_forwards(const Function& body, const Mask& from, const Flow& flow = {});
Reach reach_backwards(const Function& body, const Mask& from, const Flow& flow = {});

// The items that `mask` picks.
template <typename Picked, typename Items>
Picked picked(const Items& items, const Mask& mask) {
  Picked chosen;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (mask[i]) chosen.push_back(items[i]);
  }
  return chosen;
}

// How many of the items from `first` up to `last` the mask picks.
std::int64_t count_picked(const Mask& mask, std::size_t first, std::size_t last);

}  // namespace reel::internal
