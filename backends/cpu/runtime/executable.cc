// Compiled code on the CPU: a Program, and the memory of its arena.

#include <atomic>

#include <absl/cleanup/cleanup.h>

#include "reel/backends/cpu/runtime/program.h"
#include "reel/backends/cpu/thread_state.h"

namespace reel::internal::cpu {
namespace {

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const Plan& plan) : program_(plan) {
    if (program_.uses_threads()) start_workers();
  }

  ~CpuExecutable() override { release(spare_arena_.load()); }
  CpuExecutable(const CpuExecutable&) = delete;
  CpuExecutable& operator=(const CpuExecutable&) = delete;

  void run(std::span<const TensorData* const> bound) const override { call(&Program::run, bound); }

  std::vector<StepTime> run_timed(std::span<const TensorData* const> bound) const override {
    return call(&Program::run_timed, bound);
  }

  std::int64_t arena_bytes() const override { return program_.arena_bytes(); }

 private:
  template <typename Result>
  Result call(Result (Program::*method)(Buffers) const,
              std::span<const TensorData* const> bound) const {
    // Allocated here, if at all, because nothing may fail once Variables are being written.
    thread_scratch();
    void* arena = spare_arena_.exchange(nullptr);
    if (arena == nullptr) arena = pool_allocate(arena_bytes());
    const absl::Cleanup keep_arena = [&] { release(spare_arena_.exchange(arena)); };

    SmallVector<std::byte*, 512> bases = {static_cast<std::byte*>(arena)};
    for (const TensorData* data : bound) bases.push_back(data->host());
    const KernelFloatMode mode;
    return (program_.*method)(bases.data());
  }

  void release(void* arena) const {
    if (arena != nullptr) pool_free(arena, arena_bytes());
  }

  Program program_;
  mutable std::atomic<void*> spare_arena_ = nullptr;  // A second caller at once makes its own.
};

REEL_AT_START void register_cpu_plans() { register_executable<CpuExecutable>("cpu"); }

}  // namespace
}  // namespace reel::internal::cpu
