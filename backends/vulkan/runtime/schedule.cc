#include "reel/backends/vulkan/runtime/schedule.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/kernels/chains.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/kernels/neighbours.h"
#include "reel/core/base/map_each.h"
#include "reel/graph/plan/dependencies.h"
#include "reel/graph/plan/memory_planner.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::int64_t kAlignment = 256;

// A launch may be put off though that keeps this much more memory in use.
constexpr std::int64_t kMostKeptBytes = 64 << 10;

void add_control_launch(LaunchList& list, const Step& step,
                        const std::vector<std::int64_t>& scratch_bytes) {
  Launch launch{.can_fail = step.can_fail()};
  for (const Operand& input : step.inputs) launch.accesses.push_back({input.buffer, false});
  for (const Operand& result : step.results) launch.accesses.push_back({result.buffer, true});
  for (const std::int64_t bytes : scratch_bytes)
    launch.accesses.push_back({list.scratch({DType::kU8, {bytes}}).buffer, true});
  list.launches.push_back(std::move(launch));
}

Task task_of(const Launch& launch) {
  Task task{{}, {}, launch.can_fail};
  for (const Access& access : launch.accesses)
    access.writes ? task.writes.push_back(access.buffer) : task.reads.push_back(access.buffer);
  return task;
}

// The earliest stage for each launch. But one that writes a Variable goes as late as it can, where
// those meet and share dispatches. So does one that works only for such launches, as the check of a
// gradient does, unless that would keep a large temporary alive.
std::vector<int> choose_stages(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers) {
  const Dependencies dependencies(tasks, buffers);
  std::vector<int> stages = dependencies.level_of;
  std::vector<int> latest(tasks.size(), std::ranges::max(stages));
  std::vector<int> last_read(buffers.size());
  // Whether a launch that was put off waits for each, and whether any other does.
  std::vector<bool> feeds_late(tasks.size());
  std::vector<bool> feeds_early(tasks.size());
  for (std::size_t i = tasks.size(); i-- > 0;) {
    std::int64_t kept = 0;
    for (const int buffer : tasks[i].reads) {
      if (buffers[buffer].kind == Buffer::Kind::kTemporary && last_read[buffer] < latest[i])
        kept += buffers[buffer].bytes;
    }
    const bool is_late =
        tasks[i].writes_variable(buffers) ||
        (feeds_late[i] && !feeds_early[i] && !tasks[i].can_fail && kept <= kMostKeptBytes);
    if (is_late) stages[i] = latest[i];
    for (const int buffer : tasks[i].reads)
      last_read[buffer] = std::max(last_read[buffer], stages[i]);
    for (const int earlier : dependencies.predecessors[i]) {
      latest[earlier] = std::min(latest[earlier], stages[i] - 1);
      (is_late ? feeds_late : feeds_early)[earlier] = true;
    }
  }
  return stages;
}

}  // namespace

Schedule::Schedule(const Plan& plan, const Features& features, std::span<const bool> aligned,
                   Trials* trials, const std::map<int, std::vector<std::int64_t>>& control_bytes)
    : buffers(plan.buffers), block_bytes(1), homes(buffers.size()) {
  LaunchList list(plan.device, features, aligned, trials);
  for (const auto& [indices, step] : join_chains(plan, fuse_neighbours(plan, features))) {
    const std::size_t first = list.launches.size();
    if (step) {
      add_launches(list, *step);
    } else {
      add_control_launch(list, plan.steps[indices[0]], control_bytes.at(indices[0]));
    }
    for (Launch& launch : std::span(list.launches).subspan(first)) launch.steps = indices;
  }
  if (list.launches.empty()) return;
  for (const std::int64_t bytes : list.scratch_bytes)
    buffers.push_back({Buffer::Kind::kTemporary, bytes});
  const std::vector<Task> tasks = map_each(list.launches, task_of);
  const std::vector<int> stage_of = choose_stages(tasks, buffers);
  stages.resize(std::ranges::max(stage_of) + 1);
  std::vector<Lifetime> lifetimes(buffers.size());
  absl::flat_hash_map<std::pair<int, std::string>, std::size_t> batches;
  for (std::size_t i = 0; i < stage_of.size(); ++i) {
    Launch& launch = list.launches[i];
    const int stage = stage_of[i];
    for (const Access& access : launch.accesses) {
      if (buffers[access.buffer].kind != Buffer::Kind::kTemporary) continue;
      Lifetime& life = lifetimes[access.buffer];
      life = {buffers[access.buffer].bytes, life.bytes == 0 ? stage : std::min(life.first, stage),
              std::max(life.last, stage)};
    }
    can_fail |= launch.can_fail;
    launch.record[Launch::kIsGuarded] = tasks[i].writes_variable(buffers) ? 1 : 0;
    const auto [batch, is_new] = batches.try_emplace({stage, launch.source}, stages[stage].size());
    if (is_new) stages[stage].emplace_back();
    stages[stage][batch->second].push_back(std::move(launch));
  }

  const std::int64_t largest = features.largest_allocation / kAlignment * kAlignment;
  const Arena arena = plan_arena(lifetimes, kAlignment, largest);
  homes.resize(buffers.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const auto [block, offset] =
        homes[i] = {arena.offsets[i] / largest, arena.offsets[i] % largest};
    block_bytes.resize(std::max(block_bytes.size(), block + 1));
    block_bytes[block] = std::max(block_bytes[block], offset + lifetimes[i].bytes);
  }
}

}  // namespace reel::internal::vulkan
