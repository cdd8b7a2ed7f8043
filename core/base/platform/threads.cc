#include "reel/core/base/platform/threads.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "reel/core/base/fail.h"
#include "reel/core/base/platform/cgroup.h"

namespace reel {
namespace {

using internal::kMaxThreads;

std::atomic<int>& thread_count() {
  static std::atomic<int> count = internal::usable_cores();
  return count;
}

}  // namespace

internal::CpuMask internal::allowed_cpus() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data()));
  return mask;
}

bool internal::is_first_thread() { return gettid() == getpid(); }

int internal::usable_cores() {
  int allowed = 0;
  for (const std::uint64_t word : allowed_cpus()) allowed += std::popcount(word);
  const int cores = std::clamp(allowed, 1, kMaxThreads);
  return std::min(cores, cgroup_core_quota("/").value_or(cores));
}

int num_threads() { return thread_count().load(std::memory_order_relaxed); }

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    internal::fail(ErrorKind::kInvalidArgument, "set_num_threads: ", count,
                   " is not between 1 and ", kMaxThreads);
  }
  thread_count().store(count, std::memory_order_relaxed);
}

}  // namespace reel
