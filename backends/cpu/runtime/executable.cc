// Compiled code on the CPU: a plan as a list of resolved kernels over one arena.

#include <atomic>
#include <chrono>

#include <absl/cleanup/cleanup.h>

#include "reel/backends/cpu/loops/loop_kernel.h"
#include "reel/backends/cpu/runtime/arena.h"
#include "reel/backends/cpu/runtime/kernel_table.h"
#include "reel/backends/cpu/runtime/schedule.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/base/map_each.h"
#include "reel/core/base/platform/threads.h"

namespace reel::internal::cpu {
namespace {

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const Plan& plan) : steps_(plan.steps.size()) {
    const std::vector<Ref<Kernel>> kernels = map_each(plan.steps, make_step_kernel);
    const std::vector<Work> work = map_each(kernels, &Kernel::work);
    const std::vector<Stage> stages = schedule(plan, work, num_threads());
    const Arena arena = place_temporaries(plan, stages);
    arena_bytes_ = arena.bytes;

    bool uses_threads = false;
    for (const Stage& stage : stages) {
      auto& lanes = stages_.emplace_back();
      for (const Lane& lane : stage) {
        Sequence& sequence = lanes.emplace_back();
        for (const int index : lane) {
          append(sequence, plan, index, kernels[index], arena);
          uses_threads |= stage.size() > 1 || work[index].tasks(num_threads()) > 1;
        }
      }
    }
    if (uses_threads) start_workers();
  }

  ~CpuExecutable() override { release(spare_arena_.load()); }
  CpuExecutable(const CpuExecutable&) = delete;
  CpuExecutable& operator=(const CpuExecutable&) = delete;

  void run(std::span<const TensorData* const> bound) const override {
    run_lanes(bound, [](const Sequence& sequence, int /*lane*/, Buffers bases) {
      replay(sequence, bases, [](int /*step*/) {});
    });
  }

  std::vector<StepTime> run_timed(std::span<const TensorData* const> bound) const override {
    using Clock = std::chrono::steady_clock;
    std::vector<StepTime> times(steps_);
    const auto now = [first = Clock::now()] {
      return std::chrono::duration<double>(Clock::now() - first).count();
    };
    run_lanes(bound, [&](const Sequence& sequence, int lane, Buffers bases) {
      double start = now();
      replay(sequence, bases, [&](int step) {
        times[step] = {step, lane, start, now()};
        start = times[step].end;
      });
    });
    return times;
  }

  std::int64_t arena_bytes() const override { return arena_bytes_; }

 private:
  // Base 0 is the arena, and the bound buffers follow.
  struct Address {
    std::int64_t base;
    std::int64_t offset;
  };

  struct Launch {
    Ref<Kernel> kernel;
    int step;
    std::uint32_t operands;
  };

  struct Sequence {
    std::vector<Launch> launches;
    std::vector<Address> addresses;  // Of each launch's operands in turn.
  };

  static void append(Sequence& sequence, const Plan& plan, int index, Ref<Kernel> kernel,
                     const Arena& arena) {
    const Step& step = plan.steps[index];
    for (const auto* operands : {&step.inputs, &step.results}) {
      for (const auto& [buffer, layout] : *operands) {
        const std::int64_t offset = layout.byte_offset();
        const bool in_arena = plan.buffers[buffer].kind == Buffer::Kind::kTemporary;
        sequence.addresses.push_back(in_arena ? Address{0, arena.offsets[buffer] + offset}
                                              : Address{buffer + 1, offset});
      }
    }
    sequence.launches.push_back(
        {std::move(kernel), index,
         static_cast<std::uint32_t>(step.inputs.size() + step.results.size())});
  }

  // Calls `run_lane(sequence, lane, bases)` on each lane of each stage.
  void run_lanes(std::span<const TensorData* const> bound, const auto& run_lane) const {
    // Allocated here, if at all, because nothing may fail once Variables are being written.
    thread_scratch();
    void* arena = spare_arena_.exchange(nullptr);
    if (arena == nullptr) arena = pool_allocate(arena_bytes_);
    const absl::Cleanup keep_arena = [&] { release(spare_arena_.exchange(arena)); };

    SmallVector<std::byte*, 512> bases = {static_cast<std::byte*>(arena)};
    for (const TensorData* data : bound) bases.push_back(data->host());

    const KernelFloatMode mode;
    for (const std::vector<Sequence>& lanes : stages_) {
      parallel_for(static_cast<int>(lanes.size()),
                   [&](int lane) { run_lane(lanes[lane], lane, bases.data()); });
    }
  }

  static void replay(const Sequence& sequence, Buffers bases, const auto& after_step) {
    SmallVector<std::byte*, 256> buffers;
    const Address* address = sequence.addresses.data();
    for (const auto& [kernel, step, operands] : sequence.launches) {
      if (buffers.size() < operands) buffers.resize(operands);
      for (std::size_t i = 0; i < operands; ++i, ++address)
        buffers[i] = bases[address->base] + address->offset;
      kernel->run(buffers.data());
      after_step(step);
    }
  }

  void release(void* arena) const {
    if (arena != nullptr) pool_free(arena, arena_bytes_);
  }

  std::vector<std::vector<Sequence>> stages_;
  std::size_t steps_;
  std::int64_t arena_bytes_;
  mutable std::atomic<void*> spare_arena_ = nullptr;  // A second caller at once makes its own.
};

REEL_AT_START void register_cpu_plans() { register_executable<CpuExecutable>("cpu"); }

}  // namespace
}  // namespace reel::internal::cpu
