// Compiled code on the CPU: a Program, and the memory of its arena.

#include <atomic>

#include <absl/cleanup/cleanup.h>

#include "reel/backends/cpu/runtime/program.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/base/platform/threads.h"

namespace reel::internal::cpu {
namespace {

// The arena that the plans of one function take turns with. It grows to suit the largest.
class SharedArena {
 public:
  // A block of memory, which starts with its own size.
  struct alignas(kCacheLine) Block {
    std::int64_t bytes;

    std::byte* data() { return reinterpret_cast<std::byte*>(this + 1); }
  };

  SharedArena() = default;
  ~SharedArena() { release(spare_.load()); }
  SharedArena(const SharedArena&) = delete;
  SharedArena& operator=(const SharedArena&) = delete;

  // A second caller at once gets a block of its own.
  Block* take(std::int64_t bytes) {
    Block* block = spare_.exchange(nullptr);
    if (block != nullptr && block->bytes >= bytes) return block;
    // Growing by a good part each time keeps the pool from filling with outgrown blocks.
    if (block != nullptr) bytes = std::max(bytes, block->bytes + block->bytes / 2);
    release(block);
    return new (pool_allocate(sizeof(Block) + bytes)) Block{bytes};
  }

  void give_back(Block* block) { release(spare_.exchange(block)); }

 private:
  static void release(Block* block) {
    if (block != nullptr) pool_free(block, sizeof(Block) + block->bytes);
  }

  std::atomic<Block*> spare_ = nullptr;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const Plan& plan, std::any& shared) : program_(plan, num_threads()) {
    if (!shared.has_value()) shared = std::make_shared<SharedArena>();
    arena_ = std::any_cast<std::shared_ptr<SharedArena>>(shared);
    if (program_.uses_threads()) start_workers();
  }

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
    SharedArena::Block* const arena = arena_->take(arena_bytes());
    const absl::Cleanup keep_arena = [&] { arena_->give_back(arena); };

    SmallVector<std::byte*, 512> bases = {arena->data()};
    for (const TensorData* data : bound) bases.push_back(data->host());
    const KernelFloatMode mode;
    return (program_.*method)(bases.data());
  }

  Program program_;
  std::shared_ptr<SharedArena> arena_;
};

REEL_AT_START void register_cpu_plans() { register_executable<CpuExecutable>("cpu"); }

}  // namespace
}  // namespace reel::internal::cpu
