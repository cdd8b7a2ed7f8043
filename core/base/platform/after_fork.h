#pragma once

#include <functional>

namespace reel::internal {

// A child of `fork` has only the thread that called it, so a lock or a worker of any other thread
// is lost. While one of these lives, each child calls `repair` before `fork` returns there. Make it
// the last member of the object that it repairs.
class AfterFork {
 public:
  explicit AfterFork(std::function<void()> repair);
  ~AfterFork();
  AfterFork(const AfterFork&) = delete;
  AfterFork& operator=(const AfterFork&) = delete;

 private:
  std::function<void()> repair_;
};

}  // namespace reel::internal
