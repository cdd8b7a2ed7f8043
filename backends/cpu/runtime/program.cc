#include "reel/backends/cpu/runtime/program.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <span>

#include "reel/backends/cpu/runtime/arena.h"
#include "reel/backends/cpu/runtime/kernel_table.h"
#include "reel/backends/cpu/runtime/schedule.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/base/map_each.h"
#include "reel/core/base/platform/threads.h"
#include "reel/graph/plan/bands.h"
#include "reel/graph/plan/control_step.h"

namespace reel::internal::cpu {
namespace {

// The kernel of a loop or a branch. Its last buffer is its scratch memory, which holds the
// spare carries and then the arena of a body.
class ControlKernel final : public Kernel {
 public:
  explicit ControlKernel(const Step& step)
      : control_(step), operands_(step.inputs.size() + step.results.size()) {
    for (const Plan& plan : step.bodies) {
      const Program& body = bodies_.emplace_back(plan, num_threads());
      work_ = {std::max<std::int64_t>(work_.units, body.uses_threads() ? kMaxThreads : 1),
               std::max(work_.nanoseconds, body.nanoseconds() * control_.runs())};
      arena_bytes_ = std::max(arena_bytes_, body.arena_bytes());
    }
  }

  std::int64_t scratch_bytes() const { return control_.spare_bytes() + arena_bytes_; }

  void run(Buffers buffers) const override {
    std::byte* scratch = buffers[operands_];
    control_.run(buffers, scratch, Machine{bodies_, scratch + control_.spare_bytes()});
  }

 private:
  struct Machine {
    void run(std::size_t body, std::span<std::byte* const> bound) const {
      SmallVector<std::byte*, 64> bases = {arena};
      bases.append(bound.begin(), bound.end());
      bodies[body].run(bases.data());
    }
    static bool is_true(const std::byte* flag) { return *flag != std::byte{0}; }
    static void copy(const std::byte* from, std::byte* to, std::int64_t bytes) {
      std::memcpy(to, from, bytes);
    }

    const std::vector<Program>& bodies;
    std::byte* arena;
  };

  ControlStep control_;
  std::size_t operands_;
  std::vector<Program> bodies_;
  std::int64_t arena_bytes_ = 0;
};

// A unit is one band, which one thread takes through all the steps of the body.
Ref<Kernel> make_bands_kernel(const Step& step) {
  static_assert(kMostBandBytes <= kBandArenaBytes);
  const auto body = std::make_shared<const Program>(step.bodies[0], /*threads=*/1);
  const std::int64_t bands = step.attributes.integer(0);
  std::vector<std::int64_t> strides;
  for (const auto* operands : {&step.inputs, &step.results}) {
    for (const Operand& operand : *operands) strides.push_back(operand.layout.strides[0]);
  }
  const Work work{bands, body->nanoseconds() * static_cast<double>(bands)};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    SmallVector<std::byte*, kMostBandOperands + 1> bases = {thread_band_arena()};
    bases.resize(strides.size() + 1);
    for (std::int64_t band = begin; band < end; ++band) {
      for (std::size_t i = 0; i < strides.size(); ++i)
        bases[i + 1] = buffers[i] + band * strides[i];
      body->run(bases.data());
    }
  });
}

// A loop or a branch gets one more result, which is its scratch memory.
Ref<Kernel> kernel_for(Step& step, std::vector<Buffer>& buffers) {
  if (step.bodies.empty()) return make_step_kernel(step);
  if (step.op == &kBands) return make_bands_kernel(step);
  Ref<ControlKernel> kernel = make_ref<ControlKernel>(step);
  step.results.push_back(
      {static_cast<int>(buffers.size()), Layout::dense({DType::kU8, {kernel->scratch_bytes()}})});
  buffers.push_back({Buffer::Kind::kTemporary, kernel->scratch_bytes()});
  return kernel;
}

}  // namespace

Program::Program(Plan plan, int threads) : steps_(plan.steps.size()) {
  std::vector<Ref<Kernel>> kernels;
  kernels.reserve(steps_);
  for (Step& step : plan.steps) kernels.push_back(kernel_for(step, plan.buffers));
  const std::vector<Work> work = map_each(kernels, &Kernel::work);
  const std::vector<Stage> stages = schedule(plan, work, threads);
  const Arena arena = place_temporaries(plan, stages);
  arena_bytes_ = arena.bytes;
  for (const Stage& stage : stages) {
    auto& lanes = stages_.emplace_back();
    for (const Lane& lane : stage) {
      Sequence& sequence = lanes.emplace_back();
      for (const int index : lane) {
        append(sequence, plan, index, kernels[index], arena);
        uses_threads_ |= stage.size() > 1 || work[index].tasks(threads) > 1;
        nanoseconds_ += work[index].nanoseconds;
      }
    }
  }
}

void Program::append(Sequence& sequence, const Plan& plan, int index, Ref<Kernel> kernel,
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

void Program::replay(const Sequence& sequence, Buffers bases, const auto& after_step) {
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

void Program::run(Buffers bases) const {
  for (const std::vector<Sequence>& lanes : stages_) {
    const auto run_lane = [&](int lane) { replay(lanes[lane], bases, [](int /*step*/) {}); };
    lanes.size() == 1 ? run_lane(0) : parallel_for(static_cast<int>(lanes.size()), run_lane);
  }
}

std::vector<StepTime> Program::run_timed(Buffers bases) const {
  using Clock = std::chrono::steady_clock;
  std::vector<StepTime> times(steps_);
  const auto now = [first = Clock::now()] {
    return std::chrono::duration<double>(Clock::now() - first).count();
  };
  for (const std::vector<Sequence>& lanes : stages_) {
    parallel_for(static_cast<int>(lanes.size()), [&](int lane) {
      double start = now();
      replay(lanes[lane], bases, [&](int step) {
        times[step] = {step, lane, start, now()};
        start = times[step].end;
      });
    });
  }
  return times;
}

}  // namespace reel::internal::cpu
