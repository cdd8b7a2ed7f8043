#include "reel/training/assignment_log.h"

#include <ranges>
#include <utility>

#include "reel/core/dispatch/context.h"
#include "reel/core/ops/logic.h"
#include "reel/core/ops/reduction.h"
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
