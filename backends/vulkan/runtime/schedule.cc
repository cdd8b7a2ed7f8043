#include "reel/backends/vulkan/runtime/schedule.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"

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

bool writes_variable(const Launch& launch, const std::vector<Buffer>& buffers) {
  return std::ranges::any_of(launch.accesses, [&](const Access& access) {
    return access.writes && buffers[access.buffer].kind == Buffer::Kind::kVariable;
  });
}

// The earliest stage for each launch. Two that write one buffer write different parts of it.
std::vector<int> earliest_stages(const std::vector<Launch>& launches,
                                 const std::vector<Buffer>& buffers) {
  std::vector<int> stages;
  // The first stage that may read each buffer, that may write it, and that knows of any bad index.
  std::vector<int> readable(buffers.size());
  std::vector<int> writable(buffers.size());
  int checked = 0;
  for (const Launch& launch : launches) {
    int stage = writes_variable(launch, buffers) ? checked : 0;
    for (const Access& access : launch.accesses) {
      stage = std::max(stage, (access.writes ? writable : readable)[access.buffer]);
    }
    for (const Access& access : launch.accesses) {
      int& other = (access.writes ? readable : writable)[access.buffer];
      other = std::max(other, stage + 1);
    }
    if (launch.can_fail) checked = std::max(checked, stage + 1);
    stages.push_back(stage);
  }
  return stages;
}

// Moves each launch that writes a Variable as late as it can go, where they meet and share
// dispatches.
void delay_updates(const std::vector<Launch>& launches, const std::vector<Buffer>& buffers,
                   std::vector<int>& stages) {
  const int last = std::ranges::max(stages);
  // The last stage that may read each buffer, and that may write it.
  std::vector<int> readable(buffers.size(), last);
  std::vector<int> writable(buffers.size(), last);
  for (std::size_t i = launches.size(); i-- > 0;) {
    if (writes_variable(launches[i], buffers)) {
      stages[i] = last;
      for (const Access& access : launches[i].accesses) {
        stages[i] = std::min(stages[i], (access.writes ? writable : readable)[access.buffer]);
      }
    }
    for (const Access& access : launches[i].accesses) {
      int& other = (access.writes ? readable : writable)[access.buffer];
      other = std::min(other, stages[i] - 1);
    }
  }
}

}  // namespace

Schedule::Schedule(const Plan& plan, const Features& features) : buffers(plan.buffers) {
  LaunchList list(plan.device, features, static_cast<int>(buffers.size()));
  defer_copies(plan, list);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    const std::size_t first = list.launches.size();
    if (!list.deferred.contains(step.results[0].buffer)) add_launches(list, step);
    for (Launch& launch : std::span(list.launches).subspan(first)) launch.step = index;
  }
  if (list.launches.empty()) return;
  for (const std::int64_t bytes : list.scratch_bytes)
    buffers.push_back({Buffer::Kind::kTemporary, bytes});
  std::vector<int> stage_of = earliest_stages(list.launches, buffers);
  delay_updates(list.launches, buffers, stage_of);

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
    launch.record[Launch::kIsGuarded] = writes_variable(launch, buffers) ? 1 : 0;
    const auto [batch, is_new] = batches.try_emplace({stage, launch.source}, stages[stage].size());
    if (is_new) stages[stage].emplace_back();
    stages[stage][batch->second].push_back(std::move(launch));
  }
  arena = plan_arena(lifetimes, kAlignment);
}

}  // namespace reel::internal::vulkan
