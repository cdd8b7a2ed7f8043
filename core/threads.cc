#include "reel/core/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>

#include "reel/core/cgroup.h"
#include "reel/core/fail.h"

namespace reel {
namespace {

using internal::kMaxThreads;

int usable_cores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int cores = std::min(known ? CPU_COUNT(&allowed) : 1, kMaxThreads);
  return std::min(cores, internal::cgroup_core_quota("/").value_or(cores));
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = usable_cores();
  return count;
}

}  // namespace

int num_threads() { return thread_count().load(std::memory_order_relaxed); }

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    internal::fail(ErrorKind::kInvalidArgument, "set_num_threads: ", count,
                   " is not between 1 and ", kMaxThreads);
  }
  thread_count().store(count, std::memory_order_relaxed);
}

}  // namespace reel
