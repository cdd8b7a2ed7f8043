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

// A smaller result is made as early as it can be, where it may fill a gap beside other work.
constexpr std::int64_t kLeastPostponedBytes = 128 << 10;

// For each task, whether its results are larger than the temporaries that it keeps alive by
// waiting. A task that waits takes with it those that work for it alone.
std::vector<bool> find_growing_tasks(std::span<const Task> tasks, std::span<const Buffer> buffers) {
  // Of a buffer's contents.
  struct Life {
    std::size_t writer;
    std::size_t last_reader = 0;
    int readers = 0;
    std::int64_t bytes = 0;
  };
  std::vector<Life> lives;
  std::vector<std::size_t> current(buffers.size());
  std::vector<SmallVector<std::size_t, 4>> read(tasks.size());
  std::vector<std::int64_t> written(tasks.size());
  std::vector<bool> is_written(buffers.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    for (const int buffer : tasks[i].reads) {
      if (!is_written[buffer] || lives[current[buffer]].last_reader == i) continue;
      read[i].push_back(current[buffer]);
      lives[current[buffer]].last_reader = i;
      ++lives[current[buffer]].readers;
    }
    for (const int buffer : tasks[i].writes) {
      if (buffers[buffer].kind != Buffer::Kind::kTemporary) continue;
      is_written[buffer] = true;
      current[buffer] = lives.size();
      lives.push_back({.writer = i, .bytes = buffers[buffer].bytes});
      written[i] += buffers[buffer].bytes;
    }
  }

  std::vector<bool> grows(tasks.size());
  std::vector<std::int64_t> kept(tasks.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    for (const std::size_t index : read[i]) {
      const auto [writer, last_reader, readers, bytes] = lives[index];
      if (last_reader == i) kept[i] += readers == 1 && grows[writer] ? kept[writer] : bytes;
    }
    grows[i] = !tasks[i].can_fail && written[i] >= kLeastPostponedBytes && kept[i] < written[i];
  }
  return grows;
}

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
  }

  const std::vector<bool> grows = find_growing_tasks(tasks, buffers);
  std::vector<int> latest(tasks.size(), static_cast<int>(levels.size()) - 1);
  for (std::size_t i = tasks.size(); i-- > 0;) {
    if (grows[i]) level_of[i] = latest[i];
    for (const int earlier : predecessors[i])
      latest[earlier] = std::min(latest[earlier], level_of[i] - 1);
  }
  for (int index = 0; index < std::ssize(tasks); ++index) levels[level_of[index]].push_back(index);
}

}  // namespace reel::internal
