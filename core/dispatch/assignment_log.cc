#include "reel/core/dispatch/assignment_log.h"

#include <ranges>
#include <utility>

#include "reel/core/ops/logic.h"
#include "reel/core/ops/reduction.h"
#include "reel/core/tensor/variable_state.h"

namespace reel::internal {
namespace {

thread_local AssignmentLog* innermost_log = nullptr;

}  // namespace

AssignmentLog::AssignmentLog() : outer_(std::exchange(innermost_log, this)) {}

AssignmentLog::~AssignmentLog() {
  stop();
  if (recorder_ == nullptr && std::uncaught_exceptions() > exceptions_) undo(entries_);
}

bool AssignmentLog::is_active() { return innermost_log != nullptr; }

void AssignmentLog::note(const Variable& variable) {
  for (AssignmentLog* log = innermost_log; log != nullptr; log = log->outer_) {
    // A trace that began after the log has tensors of its own, which cannot leave it.
    if (log->recorder_ == active_recorder()) log->entries_.emplace_back(variable, variable.value());
  }
}

const AssignmentLog::Entries& AssignmentLog::stop() {
  if (innermost_log == this) innermost_log = outer_;
  return entries_;
}

void undo(const AssignmentLog::Entries& entries) {
  for (const auto& [variable, before] : std::views::reverse(entries))
    state_of(variable).value = TensorAccess::data(before);
}

void undo_unless(const AssignmentLog::Entries& entries, const Tensor& condition) {
  for (const auto& [variable, before] : std::views::reverse(entries))
    variable.assign(where(condition.to(variable.device()), variable.value(), before));
}

Tensor and_still_finite(Tensor condition, const AssignmentLog::Entries& entries) {
  for (const auto& [variable, before] : entries) {
    if (!is_inexact(before.dtype())) continue;
    const Tensor is_spoilt = isfinite(before) & !isfinite(variable.value());
    condition = condition & !any(is_spoilt).to(condition.device());
  }
  return condition;
}

}  // namespace reel::internal
