#pragma once

#include <memory>
#include <optional>

#include "reel/backends/vulkan/runtime/stream.h"

namespace reel::internal::vulkan {

// Where the work of one thread on one device reports a bad index, or a matrix that has no answer. A
// risk is some commands that may meet one, and they are numbered from 1. All of this needs the
// device's lock.
class FaultRecord {
 public:
  static constexpr std::int64_t kBytes = 48;

  // A copy of the record that is on its way to the host, as it is after so many risks.
  struct Report {
    Stream::Ticket ticket;
    std::uint64_t risks;
  };

  FaultRecord(Stream& stream, Memory::Lease block);

  Block& block() const { return *block_; }
  std::uint64_t risks() const { return risks_; }
  bool is_settled(std::uint64_t risk) const { return risk <= settled_; }

  // Notes that the commands just recorded are a risk. They are eager unless they are a plan that
  // writes Variables, which holds those writes back by itself.
  void note_risk(bool is_eager);

  // Nothing, where every risk is settled.
  std::optional<Report> request();
  // Waits for a report, unless it has been lost. One with no fault settles its risks.
  void settle_if_sound(const Report& report);
  // Waits for a report, and throws kIndex for its fault. That settles every risk, so that it is
  // thrown once.
  void raise(const Report& report);
  // The same for the record as it is now, if there are unsettled risks, or unsettled eager ones.
  void raise_pending(bool only_eager);

  // For another thread, which is about to use what came of a risk. Throws kIndex if there is a
  // fault, and leaves that for the record's own thread too.
  void vouch_for(std::uint64_t risk);

 private:
  Stream& stream_;
  Memory::Lease block_;
  std::uint64_t risks_ = 0;
  std::uint64_t settled_ = 0;
  std::uint64_t last_eager_ = 0;
};

}  // namespace reel::internal::vulkan
