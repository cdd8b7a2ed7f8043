#include "reel/graph/plan/dependencies.h"

#include <algorithm>

namespace reel::internal {
namespace {

// The tasks that wrote a buffer's present contents, those that have read them, and those that read
// the contents before.
struct Users {
  std::vector<int> writers;
  std::vector<int> readers;
  std::vector<int> earlier_readers;
};

}  // namespace

bool Task::writes_variable(std::span<const Buffer> buffers) const {
  return std::ranges::any_of(
      writes, [&](int buffer) { return buffers[buffer].kind == Buffer::Kind::kVariable; });
}

Dependencies::Dependencies(std::span<const Task> tasks, std::span<const Buffer> buffers)
    : predecessors(tasks.size()) {
  std::vector<Users> users(buffers.size());
  for (int index = 0; index < std::ssize(tasks); ++index) {
    const Task& task = tasks[index];
    SmallVector<int, 4>& before = predecessors[index];
    for (const int buffer : task.reads)
      before.append(users[buffer].writers.begin(), users[buffer].writers.end());
    for (const int buffer : task.writes) {
      Users& of_buffer = users[buffer];
      if (!of_buffer.readers.empty()) of_buffer = {{}, {}, std::move(of_buffer.readers)};
      before.append(of_buffer.earlier_readers.begin(), of_buffer.earlier_readers.end());
      of_buffer.writers.push_back(index);
    }
    for (const int buffer : task.reads) users[buffer].readers.push_back(index);

    std::size_t level = task.writes_variable(buffers) ? first_safe_level : 0;
    for (const int other : before) level = std::max<std::size_t>(level, level_of[other] + 1);
    if (task.can_fail) first_safe_level = std::max(first_safe_level, level + 1);
    level_of.push_back(static_cast<int>(level));
    levels.resize(std::max(levels.size(), level + 1));
    levels[level].push_back(index);
  }
}

}  // namespace reel::internal
