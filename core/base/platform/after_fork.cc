#include "reel/core/base/platform/after_fork.h"

#include <pthread.h>

#include <mutex>
#include <unordered_set>
#include <utility>

#include "reel/core/base/start_up.h"

namespace reel::internal {
namespace {

// The lock is held across `fork`, so that the child's list is whole.
constinit std::mutex mutex;

std::unordered_set<const std::function<void()>*>& repairs() {
  static auto& all = *new std::unordered_set<const std::function<void()>*>;
  return all;
}

REEL_AT_START void watch_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                 [] {
                   mutex.unlock();
                   for (const std::function<void()>* repair : repairs()) (*repair)();
                 });
}

}  // namespace

AfterFork::AfterFork(std::function<void()> repair) : repair_(std::move(repair)) {
  const std::scoped_lock lock(mutex);
  repairs().insert(&repair_);
}

AfterFork::~AfterFork() {
  const std::scoped_lock lock(mutex);
  repairs().erase(&repair_);
}

}  // namespace reel::internal
