#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "reel/graph/plan/plan.h"
#include "reel/graph/plan/profiler.h"

namespace reel::internal {

// All of a step's profile but its time.
KernelProfile profile_of(const Step& step);

// What a Profiler has seen. The latest to be made on a thread is the one that is told.
class ProfileLog {
 public:
  using Clock = std::chrono::steady_clock;

  struct TracedCall {
    double start;  // In seconds since the log was made.
    std::vector<StepTime> times;
  };

  struct Record {
    std::shared_ptr<const Plan> plan;
    Profile totals;
    std::vector<TracedCall> traced;
  };

  ProfileLog();
  ~ProfileLog();
  ProfileLog(const ProfileLog&) = delete;
  ProfileLog& operator=(const ProfileLog&) = delete;

  // The calling thread's, or null.
  static ProfileLog* active();

  // Notes a call that began at `start`, and has just ended.
  void add(const std::shared_ptr<const Plan>& plan, std::int64_t arena_bytes,
           Clock::time_point start, std::vector<StepTime> times);

  const std::vector<Record>& records() const { return records_; }

 private:
  ProfileLog* earlier_;
  Clock::time_point made_ = Clock::now();
  std::vector<Record> records_;
};

}  // namespace reel::internal
