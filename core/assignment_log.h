#pragma once

#include <utility>
#include <vector>

#include "reel/core/recorder.h"
#include "reel/core/variable.h"

namespace reel::internal {

// Notes what its thread assigns while it lives, so that a condition which is known only later, and
// only as a tensor, can take it back.
class AssignmentLog {
 public:
  AssignmentLog();
  ~AssignmentLog();
  AssignmentLog(const AssignmentLog&) = delete;
  AssignmentLog& operator=(const AssignmentLog&) = delete;

  static bool is_active();

  // Call just before `variable` is assigned.
  static void note(const Variable& variable);

  // Gives each Variable its first value again, unless the bool `condition` holds.
  void undo_unless(const Tensor& condition);

  // Each assignment's Variable, with the value that it replaced.
  using Entries = std::vector<std::pair<Variable, Tensor>>;
  const Entries& entries() const { return entries_; }

 private:
  AssignmentLog* outer_;
  const Recorder* recorder_ = active_recorder();
  Entries entries_;
};

}  // namespace reel::internal
