#include "reel/backends/cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <future>
#include <thread>

#include <absl/cleanup/cleanup.h>

#include "reel/backends/cpu/thread_state.h"
#include "reel/core/base/memory_pool.h"
#include "reel/core/base/platform/threads.h"
#include "reel/core/tensor/device.h"

namespace reel::internal::cpu {
namespace {

// Long enough to bridge the serial parts of a step, since waking a sleeper costs tens of
// microseconds.
constexpr std::chrono::microseconds kSpinTime{200};

constinit thread_local bool inside_task = false;

// Returns whether `done()` came true within the spin time. Between bursts it yields, so that a
// thread which shares its core, perhaps the one being waited for, is not held up.
template <typename Condition>
bool spin_until(Condition done) {
  const auto burst = [&] {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
      pause_briefly();
    }
    return false;
  };
  if (burst()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
    if (burst()) return true;
  }
  return false;
}

// The tasks that one thread starts on, and that no thread has begun.
class alignas(2 * kCacheLine) Share {
 public:
  void assign(int first, int end) {
    range_.store({first, end});
    if (asleep_.load()) {
      asleep_.store(0);
      asleep_.notify_one();
    }
  }

  // The owner takes from the front and others from the back. Returns -1 when none is left.
  int claim(bool is_owner) {
    Range range = range_.load(std::memory_order_relaxed);
    while (range.first < range.end) {
      const Range rest =
          is_owner ? Range{range.first + 1, range.end} : Range{range.first, range.end - 1};
      if (range_.compare_exchange_weak(range, rest)) return is_owner ? range.first : rest.end;
    }
    return -1;
  }

  void wait_for_tasks() {
    const auto has_tasks = [&] {
      const Range range = range_.load();
      return range.first < range.end;
    };
    // A thread that is woken too late for its tasks spins again, to be in time for the next.
    while (!spin_until(has_tasks)) {
      asleep_.store(1);
      if (!has_tasks()) asleep_.wait(1);
      asleep_.store(0);
    }
  }

 private:
  struct alignas(8) Range {
    int first = 0;
    int end = 0;
  };

  std::atomic<Range> range_;
  std::atomic<int> asleep_ = 0;
};

// It has no destructor and its workers are never joined, so it serves until the process ends.
class Pool {
 public:
  // Runs `action` with the pool to itself, unless another caller has it.
  template <typename Action>
  bool try_with(Action action) {
    if (inside_task || busy_.exchange(true, std::memory_order_acquire)) return false;
    const absl::Cleanup release = [this] { busy_.store(false, std::memory_order_release); };
    action();
    return true;
  }

  // Returns how many threads there are, up to `wanted`, if the system refuses to start more.
  int grow(int wanted) {
    while (threads_ < wanted && start_worker(threads_)) ++threads_;
    return std::min(threads_, wanted);
  }

  void run(int count, absl::FunctionRef<void(int)> task) {
    const int threads = grow(std::min(count, num_threads()));
    std::exception_ptr error;
    error_ = &error;
    task_ = &task;
    failed_.store(false, std::memory_order_relaxed);
    participants_.store(threads, std::memory_order_relaxed);
    unfinished_.store(count, std::memory_order_relaxed);
    const auto boundary = [&](std::int64_t thread) {
      return static_cast<int>(thread * count / threads);
    };
    for (int thread = threads - 1; thread >= 0; --thread)
      shares_[thread].assign(boundary(thread), boundary(thread + 1));

    work(0);
    while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
    if (error) std::rethrow_exception(error);
  }

 private:
  bool start_worker(int thread) {
    // The worker inherits a full mask, so that the program's signals go to the program's threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); };
    try {
      std::promise<void> ready;
      std::future<void> outcome = ready.get_future();
      std::thread(&Pool::serve, this, thread, std::move(ready)).detach();
      outcome.get();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void serve(int thread, std::promise<void> ready) {
    try {
      thread_scratch();
    } catch (...) {
      return ready.set_exception(std::current_exception());
    }
    ready.set_value();
    const KernelFloatMode mode;
    while (true) {
      shares_[thread].wait_for_tasks();
      work(thread);
    }
  }

  // A claimed task keeps its call from returning, so `task_` is valid for as long as it runs.
  void work(int thread) {
    inside_task = true;
    const int threads = participants_.load(std::memory_order_relaxed);
    int finished = 0;
    for (int i = 0; i < threads; ++i) {
      Share& share = shares_[(thread + i) % threads];
      for (int index = 0; (index = share.claim(/*is_owner=*/i == 0)) >= 0; ++finished) {
        try {
          (*task_)(index);
        } catch (...) {
          if (!failed_.exchange(true)) *error_ = std::current_exception();
        }
      }
    }
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
    inside_task = false;
  }

  std::array<Share, kMaxThreads> shares_;
  std::atomic<bool> busy_ = false;
  int threads_ = 1;

  alignas(2 * kCacheLine) const absl::FunctionRef<void(int)>* task_ = nullptr;
  std::atomic<int> participants_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr* error_ = nullptr;
};

constinit Pool pool;

// A forked child has none of the workers, and starts again with an empty pool.
[[gnu::constructor]] void reset_pool_after_fork() {
  pthread_atfork(nullptr, nullptr, [] { std::construct_at(&pool); });
}

}  // namespace

void parallel_for(int count, absl::FunctionRef<void(int)> task) {
  if (count > 1 && num_threads() > 1 && pool.try_with([&] { pool.run(count, task); })) return;
  for (int index = 0; index < count; ++index) task(index);
}

int available_threads() { return inside_task ? 1 : num_threads(); }

void start_workers() {
  pool.try_with([] { pool.grow(num_threads()); });
}

}  // namespace reel::internal::cpu
