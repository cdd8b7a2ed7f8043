#pragma once

#include <array>
#include <cstdint>

namespace reel {

// How many threads CPU work may use, the caller's included. The default is the number of cores
// that the process's affinity and cgroup quota allow. Results do not depend on it.
int num_threads();
void set_num_threads(int count);

namespace internal {

inline constexpr int kMaxThreads = 256;

// A bit for each CPU that the calling thread may run on, or none if the system will not say. Linux
// refuses a mask with fewer bits than it has possible CPUs, and `cpu_set_t` has only 1,024.
using CpuMask = std::array<std::uint64_t, 1024>;
CpuMask allowed_cpus();

// Whether the calling thread is the one that the process started with.
bool is_first_thread();

// How many threads the affinity and the cgroup quota can keep busy.
int usable_cores();

}  // namespace internal

}  // namespace reel
