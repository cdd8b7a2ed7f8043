#pragma once

#include <span>
#include <vector>

#include "reel/graph/plan/plan.h"

namespace reel::internal {

// What a scheduler orders: a step of a plan, or one of the launches that a step becomes. Two tasks
// that write a buffer with no read between them write different parts of it.
struct Task {
  SmallVector<int, 4> reads;
  SmallVector<int, 2> writes;
  bool can_fail = false;

  bool writes_variable(std::span<const Buffer> buffers) const;
};

// What must run before what, among tasks that are right in the order given.
struct Dependencies {
  Dependencies(std::span<const Task> tasks, std::span<const Buffer> buffers);

  // For each task, those that it waits for, and its level, which is later than theirs. A task that
  // writes a Variable is also on a later level than every earlier one that can fail. One that adds
  // much to the memory in use is as late as it can be, and any other as early.
  std::vector<SmallVector<int, 4>> predecessors;
  std::vector<int> level_of;
  // The tasks of each level.
  std::vector<std::vector<int>> levels;
  // No task from this level on can fail.
  std::size_t first_safe_level = 0;
};

}  // namespace reel::internal
