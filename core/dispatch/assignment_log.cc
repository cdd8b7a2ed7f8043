#include "reel/core/dispatch/assignment_log.h"

#include <ranges>

#include "reel/core/tensor/variable_state.h"

namespace reel::internal {

AssignmentLog::~AssignmentLog() {
  if (recorder_ == nullptr && std::uncaught_exceptions() > exceptions_) undo(entries_);
}

void AssignmentLog::before_assignment(const Variable& variable) {
  // A trace that began after the log has tensors of its own, which cannot leave it.
  if (recorder_ == context.recorder) entries_.emplace_back(variable, variable.value());
}

const AssignmentLog::Entries& AssignmentLog::stop() {
  stop_observing();
  return entries_;
}

void undo(const AssignmentLog::Entries& entries) {
  for (const auto& [variable, before] : std::views::reverse(entries))
    state_of(variable).hold(TensorAccess::data(before));
}

}  // namespace reel::internal
