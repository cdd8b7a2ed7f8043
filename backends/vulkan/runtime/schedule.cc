#include "reel/backends/vulkan/runtime/schedule.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"
#include "reel/graph/plan/dependencies.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::int64_t kAlignment = 256;

// Copies that repeat elements, and that only products read: the windows of a convolution. The
// products read through them instead.
void defer_copies(const Plan& plan, LaunchList& list) {
  for (const Step& step : plan.steps) {
    if (step.op != &kCopy || step.program.size() != 1) continue;
    const Buffer& source = plan.buffers[step.inputs[0].buffer];
    const Buffer& copy = plan.buffers[step.results[0].buffer];
    if (copy.kind == Buffer::Kind::kTemporary && copy.bytes > source.bytes &&
        source.kind != Buffer::Kind::kVariable) {
      list.deferred[step.results[0].buffer] = step.inputs[0];
    }
  }
  for (const Step& step : plan.steps) {
    if (step.op == &kMatmul || step.op == &kMatmulAdd) continue;
    for (const Operand& input : step.inputs) list.deferred.erase(input.buffer);
  }
}

void add_control_launch(LaunchList& list, const Step& step, std::int64_t scratch_bytes) {
  Launch launch{.can_fail = step.can_fail()};
  for (const Operand& input : step.inputs)
    launch.accesses.push_back({input.buffer, 0, /*writes=*/false});
  for (const Operand& result : step.results)
    launch.accesses.push_back({result.buffer, 0, /*writes=*/true});
  launch.accesses.push_back(
      {list.scratch({DType::kU8, {scratch_bytes}}).buffer, 0, /*writes=*/true});
  list.launches.push_back(std::move(launch));
}

Task task_of(const Launch& launch) {
  Task task{{}, {}, launch.can_fail};
  for (const Access& access : launch.accesses)
    access.writes ? task.writes.push_back(access.buffer) : task.reads.push_back(access.buffer);
  return task;
}

// The earliest stage for each launch. But one that writes a Variable goes as late as it can, where
// those meet and share dispatches.
std::vector<int> choose_stages(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers) {
  const Dependencies dependencies(tasks, buffers);
  std::vector<int> stages = dependencies.level_of;
  std::vector<int> latest(tasks.size(), std::ranges::max(stages));
  for (std::size_t i = tasks.size(); i-- > 0;) {
    if (tasks[i].writes_variable(buffers)) stages[i] = latest[i];
    for (const int earlier : dependencies.predecessors[i])
      latest[earlier] = std::min(latest[earlier], stages[i] - 1);
  }
  return stages;
}

}  // namespace

Schedule::Schedule(const Plan& plan, const Features& features,
                   const std::map<int, std::int64_t>& control_bytes)
    : buffers(plan.buffers) {
  LaunchList list(plan.device, features, static_cast<int>(buffers.size()));
  defer_copies(plan, list);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    const std::size_t first = list.launches.size();
    if (!step.bodies.empty()) {
      add_control_launch(list, step, control_bytes.at(index));
    } else if (!list.deferred.contains(step.results[0].buffer)) {
      add_launches(list, step);
    }
    for (Launch& launch : std::span(list.launches).subspan(first)) launch.step = index;
  }
  arena.offsets.resize(buffers.size());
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
  arena = plan_arena(lifetimes, kAlignment);
}

}  // namespace reel::internal::vulkan
