#pragma once

#include <cstdint>
#include <vector>

#include "reel/backends/cpu/kernel.h"
#include "reel/graph/plan/memory_planner.h"
#include "reel/graph/plan/plan.h"

namespace reel::internal::cpu {

// A plan as lists of resolved kernels over one arena.
class Program {
 public:
  Program(Plan plan, int threads);

  // `bases` holds the address of the arena, and then that of each buffer that is not a temporary.
  void run(Buffers bases) const;
  std::vector<StepTime> run_timed(Buffers bases) const;

  std::int64_t arena_bytes() const { return arena_bytes_; }
  bool uses_threads() const { return uses_threads_; }
  // A rough time for a run on one core.
  double nanoseconds() const { return nanoseconds_; }

 private:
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
                     const Arena& arena);
  static void replay(const Sequence& sequence, Buffers bases, const auto& after_step);

  std::vector<std::vector<Sequence>> stages_;
  std::size_t steps_;
  std::int64_t arena_bytes_;
  double nanoseconds_ = 0;
  bool uses_threads_ = false;
};

}  // namespace reel::internal::cpu
