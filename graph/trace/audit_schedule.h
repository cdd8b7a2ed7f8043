#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>

#include "reel/graph/trace/compile.h"

namespace reel::internal {

// Decides which calls of one plan trace the function again, to see whether it has changed.
class AuditSchedule {
 public:
  using Clock = std::chrono::steady_clock;

  // Whether the next call has to be audited.
  bool is_due(Audit when) const {
    const std::uint64_t call = calls_ + 1;
    if (when == Audit::kNever || when == Audit::kEveryCall) return when == Audit::kEveryCall;
    if (call <= kLastEarlyCall) return call > 1 && std::has_single_bit(call);
    return when == Audit::kPeriodic && Clock::now() >= next_;
  }

  void note_call() { ++calls_; }

  // Every audit, an early one too, puts the next periodic one off by a multiple of what it took.
  void note_audit(Clock::time_point start) {
    next_ = std::max(next_, start) + kRestPerAudit * (Clock::now() - start);
  }

 private:
  static constexpr std::uint64_t kLastEarlyCall = 16;
  // Over 100, since an audit also evicts the plan's data from the processor's caches.
  static constexpr int kRestPerAudit = 128;

  std::uint64_t calls_ = 0;
  Clock::time_point next_;
};

}  // namespace reel::internal
