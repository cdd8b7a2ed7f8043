#include "reel/backends/vulkan/runtime/program.h"

#include <algorithm>

#include "reel/core/base/map_each.h"

namespace reel::internal::vulkan {
namespace {

// More changed addresses than this are cheaper to upload together.
constexpr std::size_t kMostPatches = 32;

// A long loop is submitted in parts, which bounds the size of a command buffer.
constexpr int kTurnsToASubmission = 1024;

}  // namespace

struct Program::Machine {
  void run(std::size_t body, std::span<const Place> bound) const {
    bodies[body].enqueue(bound);
    if (gpu.stream.count_launch() >= kTurnsToASubmission) gpu.stream.submit();
  }

  bool is_true(Place flag) const { return gpu.download_flag(*flag.block, flag.offset); }

  void copy(Place from, Place to, std::int64_t bytes) const {
    gpu.stream.barrier();
    const VkBufferCopy region(from.offset, to.offset, bytes);
    vk.CmdCopyBuffer(gpu.stream.commands(), from.block->buffer, to.block->buffer, 1, &region);
  }

  Gpu& gpu;
  std::vector<Program>& bodies;
};

Program::Program(Gpu& gpu, const Plan& plan) : gpu_(gpu) {
  std::map<int, std::int64_t> control_bytes;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    if (step.bodies.empty()) continue;
    Control control{ControlStep(step), {}, step.inputs};
    control.operands.insert(control.operands.end(), step.results.begin(), step.results.end());
    std::int64_t& bytes = control_bytes[index];
    for (const Plan& body : step.bodies)
      bytes = std::max(bytes, control.driver.spare_bytes() +
                                  control.bodies.emplace_back(gpu, body).arena_bytes());
    controls_.emplace(index, std::move(control));
  }

  Schedule schedule(plan, gpu.adapter.features, control_bytes);
  stages_ = std::move(schedule.stages);
  offsets_ = std::move(schedule.arena.offsets);
  arena_bytes_ = schedule.arena.bytes;
  can_fail_ = schedule.can_fail;
  bindings_.resize(std::ranges::count_if(
      plan.buffers, [](const Buffer& buffer) { return buffer.kind != Buffer::Kind::kTemporary; }));
}

void Program::record(Place arena) {
  arena_ = arena;
  segments_.emplace_back();
  for (const Schedule::Stage& stage : std::exchange(stages_, {})) {
    for (const Schedule::Group& group : stage) {
      if (group[0].source.empty()) {
        for (const Launch& launch : group) add_control(launch);
        continue;
      }
      std::vector<Recorded>& dispatches = segments_.back().dispatches;
      dispatches.push_back({add_records(group), map_each(group, &Launch::step),
                            !dispatches.empty() && &group == stage.data()});
    }
  }
  table_ = gpu_.allocate(record_bytes());
  gpu_.stream.upload(records_.data(), *table_, 0, record_bytes());
  for (Segment& segment : segments_) record_commands(segment);
}

void Program::add_control(const Launch& launch) {
  Control& control = controls_.at(launch.step);
  control.scratch = arena_ + offsets_[launch.accesses.back().buffer];
  for (Program& body : control.bodies) body.record(control.scratch + control.driver.spare_bytes());
  segments_.back().control = launch.step;
  segments_.emplace_back();
}

// The dispatch's address is yet to have the table's added.
Dispatch Program::add_records(const Schedule::Group& group) {
  Dispatch dispatch{gpu_.pipelines.find(group[0].source),
                    static_cast<VkDeviceAddress>(record_bytes()),
                    static_cast<std::uint32_t>(group.size()), 0};
  for (const Launch& launch : group) {
    const std::size_t start = records_.size();
    records_.insert(records_.end(), launch.record.begin(), launch.record.end());
    records_[start + Launch::kFirstGroup] =
        std::exchange(dispatch.groups, dispatch.groups + launch.groups);
    for (const Access& access : launch.accesses) {
      if (access.buffer < std::ssize(bindings_)) {
        bindings_[access.buffer].words.push_back(start + access.word);
      } else {
        write_address(&records_[start + access.word], arena_.address() + offsets_[access.buffer]);
      }
    }
  }
  return dispatch;
}

void Program::record_commands(Segment& segment) const {
  if (segment.dispatches.empty()) return;
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                      VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &nothing};
  segment.commands = Commands(gpu_.adapter, gpu_.device, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  check(vk.BeginCommandBuffer(segment.commands.buffer, &info), "record a plan");
  for (Recorded& recorded : segment.dispatches) {
    recorded.dispatch.records += table_->address;
    if (recorded.follows_barrier) record_barrier(segment.commands.buffer);
    gpu_.pipelines.record(segment.commands.buffer, recorded.dispatch);
  }
  check(vk.EndCommandBuffer(segment.commands.buffer), "record a plan");
}

void Program::release() {
  for (const Segment& segment : segments_)
    vk.DestroyCommandPool(gpu_.device, segment.commands.pool, nullptr);
  for (auto& [step, control] : controls_) std::ranges::for_each(control.bodies, &Program::release);
}

void Program::bind(std::span<const Place> bound) {
  SmallVector<std::size_t, kMostPatches> changed;
  for (std::size_t i = 0; i < bound.size(); ++i) {
    const VkDeviceAddress address = bound[i].address();
    if (std::exchange(bindings_[i].address, address) == address) continue;
    for (const std::size_t word : bindings_[i].words) write_address(&records_[word], address);
    changed.append(bindings_[i].words.begin(), bindings_[i].words.end());
  }
  Stream& stream = gpu_.stream;
  if (changed.size() > kMostPatches)
    return stream.upload(records_.data(), *table_, 0, record_bytes());
  if (stream.is_in_use(*table_)) stream.barrier();
  for (const std::size_t word : changed) {
    vk.CmdUpdateBuffer(stream.commands(), table_->buffer, word * 4, sizeof(VkDeviceAddress),
                       &records_[word]);
  }
}

void Program::run_control(int step, std::span<const Place> bound) {
  // The read of a predicate raises any bad index from before it.
  if (can_fail_) gpu_.note_risk(/*is_eager=*/false);
  gpu_.stream.barrier();
  Control& control = controls_.at(step);
  const std::vector<Place> places = map_each(control.operands, [&](const Operand& operand) {
    const bool is_bound = operand.buffer < std::ssize(bound);
    return (is_bound ? bound[operand.buffer] : arena_ + offsets_[operand.buffer]) +
           operand.layout.byte_offset();
  });
  control.driver.run(places.data(), control.scratch, Machine{gpu_, control.bodies});
}

void Program::enqueue(std::span<const Place> bound) {
  bind(bound);
  for (const Segment& segment : segments_) {
    gpu_.stream.barrier();
    if (!segment.dispatches.empty())
      vk.CmdExecuteCommands(gpu_.stream.commands(), 1, &segment.commands.buffer);
    if (segment.control) run_control(*segment.control, bound);
  }
  if (can_fail_) gpu_.note_risk(/*is_eager=*/false);
  gpu_.stream.barrier();
}

void Program::enqueue_timed(std::span<const Place> bound, Timestamps& clock) {
  const auto stamp = [&] {
    gpu_.stream.barrier();
    clock.stamp();
  };
  bind(bound);
  stamp();
  for (const Segment& segment : segments_) {
    for (const Recorded& recorded : segment.dispatches) {
      gpu_.pipelines.record(gpu_.stream.commands(), recorded.dispatch);
      stamp();
    }
    if (const std::optional<int> control = segment.control) {
      run_control(*control, bound);
      stamp();
    }
  }
}

std::vector<std::vector<int>> Program::timed_steps() const {
  std::vector<std::vector<int>> steps;
  for (const Segment& segment : segments_) {
    for (const Recorded& recorded : segment.dispatches) steps.push_back(recorded.steps);
    if (const std::optional<int> control = segment.control) steps.push_back({*control});
  }
  return steps;
}

}  // namespace reel::internal::vulkan
