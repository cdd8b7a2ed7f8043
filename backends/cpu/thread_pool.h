#pragma once

#include <absl/functional/function_ref.h>

namespace reel::internal::cpu {

// Runs task(0) to task(count - 1), and rethrows the first exception from any. Thread t starts on
// the t-th run of consecutive tasks, so that equal calls find their data in the same caches, and
// then takes what the others have not begun. The caller is thread 0. While the pool is busy, as it
// is inside a task, the caller runs them all.
void parallel_for(int count, absl::FunctionRef<void(int)> task);

// How many threads a parallel_for from this thread can expect.
int available_threads();

// Starts any worker that `num_threads()` allows and that is not yet running.
void start_workers();

}  // namespace reel::internal::cpu
