#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/backends/vulkan/runtime/schedule.h"
#include "reel/backends/vulkan/runtime/timestamps.h"
#include "reel/graph/plan/control_step.h"

namespace reel::internal::vulkan {

// A plan as command buffers that are recorded once. The addresses that its shaders use are in
// device memory, and a run rewrites those that have changed. So the host takes a turn of a loop by
// adding a few commands to the stream, and waits for the device only to read a predicate.
//
// All but the constructor need the device's lock.
class Program {
 public:
  // `aligned` says of each buffer whether a run gives it at a multiple of kQuadAlignment.
  Program(Gpu& gpu, const Plan& plan, std::span<const bool> aligned);

  // The sizes of the blocks of its arena.
  const std::vector<std::int64_t>& block_bytes() const { return block_bytes_; }
  bool can_fail() const { return can_fail_; }

  // Compiles the shaders and records the commands, for blocks that lie at these places.
  void record(std::span<const Place> arena);
  // Frees the commands, which the device must have finished.
  void release();

  // Adds one run to the stream. It takes a place for each buffer that is not a temporary.
  void enqueue(std::span<const Place> bound);
  // The same, one dispatch at a time and with a stamp before and after each.
  void enqueue_timed(std::span<const Place> bound, Timestamps& clock);
  // The steps between each two of those stamps.
  std::vector<std::vector<int>> timed_steps() const;

 private:
  struct Recorded {
    Dispatch dispatch;
    std::vector<int> steps;
    bool follows_barrier;
  };

  // A step that has bodies.
  struct Control {
    ControlStep driver;
    std::vector<Program> bodies;
    std::vector<Operand> operands;
    std::size_t blocks = 0;  // The most that a body's arena has.
    Place spare = {};
  };

  // Dispatches in one command buffer, which fit one submission, and then perhaps a step that has
  // bodies.
  struct Segment {
    std::vector<Recorded> dispatches;
    Commands commands;
    std::optional<int> control;
    double work = 0;
  };

  // The words of the records that hold an address which each run gives, each with what is added to
  // it.
  struct Binding {
    std::vector<std::pair<std::size_t, std::int64_t>> words;
    VkDeviceAddress address = 0;
  };

  struct Machine;

  std::int64_t record_bytes() const { return std::ssize(records_) * 4; }
  Place home_of(int buffer) const { return arena_[homes_[buffer].first] + homes_[buffer].second; }
  void add_group(const Schedule::Group& group, bool starts_stage);
  void add_records(const Schedule::Group& group);
  void add_control(const Launch& launch);
  void record_commands(Segment& segment) const;
  void bind(std::span<const Place> bound);
  void run_control(int step, std::span<const Place> bound);

  Gpu& gpu_;
  std::map<int, Control> controls_;      // By step.
  std::vector<Schedule::Stage> stages_;  // Until it is recorded.
  std::vector<std::pair<std::size_t, std::int64_t>> homes_;
  std::vector<std::int64_t> block_bytes_;
  bool can_fail_;
  std::vector<Place> arena_;
  std::vector<Segment> segments_;
  Memory::Lease table_;
  // As the table will be once the stream has run.
  std::vector<std::uint32_t> records_;
  std::vector<Binding> bindings_;
  Binding fault_binding_;  // Of the calling thread's fault record.
};

}  // namespace reel::internal::vulkan
