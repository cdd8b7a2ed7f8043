#pragma once

#include <exception>
#include <utility>
#include <vector>

#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

// Notes what its thread assigns until it is stopped, so that the assignments can be taken back. An
// exception that leaves its scope takes them back by itself.
class AssignmentLog final : StateObserver {
 public:
  // Each assignment's Variable, with the value that it replaced.
  using Entries = std::vector<std::pair<Variable, Tensor>>;

  AssignmentLog() = default;
  ~AssignmentLog() override;

  // Ends the noting, and gives what was noted. Only the thread's innermost log can be stopped.
  const Entries& stop();

 private:
  void before_assignment(const Variable& variable) override;

  const Recorder* recorder_ = context.recorder;
  int exceptions_ = std::uncaught_exceptions();
  Entries entries_;
};

// Gives each Variable its first value again. This cannot fail, and no recorder sees it.
void undo(const AssignmentLog::Entries& entries);

}  // namespace reel::internal
