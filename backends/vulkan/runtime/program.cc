#include "reel/backends/vulkan/runtime/program.h"

#include <algorithm>

#include "reel/core/base/map_each.h"

namespace reel::internal::vulkan {
namespace {

// More changed addresses than this are cheaper to upload together.
constexpr std::size_t kMostPatches = 32;

// A long loop is submitted in parts, which bounds the size of a command buffer.
constexpr int kTurnsToASubmission = 1024;

bool is_bound(const Buffer& buffer) { return buffer.kind != Buffer::Kind::kTemporary; }

// A body's buffers are its step's operands, or parts of them that follow one another.
SmallVector<bool, 8> find_aligned(const Plan& body, std::span<const Operand> operands,
                                  std::span<const bool> aligned) {
  SmallVector<bool, 8> in_body(body.buffers.size(), true);
  const auto given = std::ranges::count_if(body.buffers, is_bound);
  for (std::int64_t i = 0; i < given; ++i) {
    const auto& [buffer, layout] = operands.last(given)[i];
    in_body[i] = aligned[buffer] && layout.byte_offset() % kQuadAlignment == 0 &&
                 body.buffers[i].bytes % kQuadAlignment == 0;
  }
  return in_body;
}

}  // namespace

struct Program::Machine {
  void run(std::size_t body, std::span<const Place> bound) const {
    bodies[body].enqueue(bound);
    if (gpu.stream.count_launch() >= kTurnsToASubmission) gpu.stream.submit();
  }

  bool is_true(Place flag) const {
    std::byte value{};
    gpu.download(*flag.block, flag.offset, 1, &value);
    return value != std::byte{0};
  }

  void copy(Place from, Place to, std::int64_t bytes) const { gpu.stream.copy(from, to, bytes); }

  Gpu& gpu;
  std::vector<Program>& bodies;
};

Program::Program(Gpu& gpu, const Plan& plan, std::span<const bool> aligned) : gpu_(gpu) {
  std::map<int, std::vector<std::int64_t>> control_bytes;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    if (step.bodies.empty()) continue;
    Control control{ControlStep(step), {}, step.inputs};
    control.operands.insert(control.operands.end(), step.results.begin(), step.results.end());
    std::vector<std::int64_t>& bytes = control_bytes[index];
    for (const Plan& body : step.bodies) {
      const std::vector<std::int64_t>& blocks =
          control.bodies.emplace_back(gpu, body, find_aligned(body, control.operands, aligned))
              .block_bytes();
      bytes.resize(std::max(bytes.size(), blocks.size()));
      for (std::size_t i = 0; i < blocks.size(); ++i) bytes[i] = std::max(bytes[i], blocks[i]);
    }
    control.blocks = bytes.size();
    bytes.push_back(control.driver.spare_bytes());
    controls_.emplace(index, std::move(control));
  }

  Schedule schedule(plan, gpu.adapter.features, aligned, &gpu.tuner, control_bytes);
  stages_ = std::move(schedule.stages);
  homes_ = std::move(schedule.homes);
  block_bytes_ = std::move(schedule.block_bytes);
  can_fail_ = schedule.can_fail;
  bindings_.resize(std::ranges::count_if(plan.buffers, is_bound));
}

void Program::record(std::span<const Place> arena) {
  arena_.assign(arena.begin(), arena.end());
  segments_.emplace_back();
  for (const Schedule::Stage& stage : std::exchange(stages_, {})) {
    for (const Schedule::Group& group : stage) {
      if (group[0].source.empty()) {
        for (const Launch& launch : group) add_control(launch);
      } else {
        add_group(group, &group == stage.data());
      }
    }
  }
  table_ = gpu_.allocate(record_bytes());
  gpu_.stream.upload(records_.data(), *table_, 0, record_bytes());
  for (Segment& segment : segments_) record_commands(segment);
}

void Program::add_control(const Launch& launch) {
  Control& control = controls_.at(launch.steps[0]);
  const std::vector<Place> scratch =
      map_each(std::span(launch.accesses).last(control.blocks + 1),
               [&](const Access& access) { return home_of(access.buffer); });
  control.spare = scratch.back();
  for (Program& body : control.bodies) body.record(scratch);
  segments_.back().control = launch.steps[0];
  segments_.emplace_back();
}

// The dispatches' addresses are yet to have the table's added.
void Program::add_group(const Schedule::Group& group, bool starts_stage) {
  const Features& features = gpu_.adapter.features;
  std::vector<int> steps;
  for (const Launch& launch : group)
    steps.insert(steps.end(), launch.steps.begin(), launch.steps.end());
  for (Dispatch dispatch : dispatches_of(gpu_.pipelines.find(group[0].source), group, features)) {
    dispatch.records = record_bytes();
    if (segments_.back().work > 0 &&
        segments_.back().work + dispatch.work > features.submission_work)
      segments_.emplace_back();
    Segment& segment = segments_.back();
    segment.work += dispatch.work;
    segment.dispatches.push_back(
        {dispatch, steps, std::exchange(starts_stage, false) && !segment.dispatches.empty()});
  }
  add_records(group);
}

void Program::add_records(const Schedule::Group& group) {
  std::int64_t groups = 0;
  for (const Launch& launch : group) {
    const std::size_t start = records_.size();
    records_.insert(records_.end(), launch.record.begin(), launch.record.end());
    records_[start + Launch::kFirstGroup] = std::exchange(groups, groups + launch.groups);
    if (launch.can_fail || launch.record[Launch::kIsGuarded] != 0)
      fault_binding_.words.emplace_back(start + Launch::kFaultAddress, 0);
    for (const Access& access : launch.accesses) {
      if (access.buffer < std::ssize(bindings_)) {
        bindings_[access.buffer].words.emplace_back(start + access.word, access.offset);
      } else {
        write_address(&records_[start + access.word],
                      home_of(access.buffer).address() + access.offset);
      }
    }
  }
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
  const auto point = [&](Binding& binding, VkDeviceAddress address) {
    if (std::exchange(binding.address, address) == address) return;
    for (const auto& [word, offset] : binding.words) {
      write_address(&records_[word], address + offset);
      changed.push_back(word);
    }
  };
  // A thread's first use of its record may throw, so that comes before anything has changed.
  point(fault_binding_, gpu_.faults()->block().address);
  for (std::size_t i = 0; i < bound.size(); ++i) point(bindings_[i], bound[i].address());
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
  if (can_fail_) gpu_.faults()->note_risk(/*is_eager=*/false);
  gpu_.stream.barrier();
  Control& control = controls_.at(step);
  const std::vector<Place> places = map_each(control.operands, [&](const Operand& operand) {
    return (operand.buffer < std::ssize(bound) ? bound[operand.buffer] : home_of(operand.buffer)) +
           operand.layout.byte_offset();
  });
  control.driver.run(places.data(), control.spare, Machine{gpu_, control.bodies});
}

void Program::enqueue(std::span<const Place> bound) {
  bind(bound);
  for (const Segment& segment : segments_) {
    gpu_.stream.expect_work(segment.work);
    gpu_.stream.barrier();
    if (!segment.dispatches.empty())
      vk.CmdExecuteCommands(gpu_.stream.commands(), 1, &segment.commands.buffer);
    if (segment.control) run_control(*segment.control, bound);
  }
  if (can_fail_) gpu_.faults()->note_risk(/*is_eager=*/false);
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
      gpu_.stream.expect_work(recorded.dispatch.work);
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
