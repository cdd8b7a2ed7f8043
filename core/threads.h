#pragma once

namespace reel {

// How many threads CPU work may use, the caller's included. The default is the number of cores
// that the process's affinity and cgroup quota allow. Results do not depend on it.
int num_threads();
void set_num_threads(int count);

namespace internal {
inline constexpr int kMaxThreads = 256;
}  // namespace internal

}  // namespace reel
