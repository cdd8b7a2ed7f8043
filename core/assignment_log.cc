#include "reel/core/assignment_log.h"

#include <ranges>
#include <utility>

#include "reel/core/ops/logic.h"

namespace reel::internal {
namespace {

thread_local AssignmentLog* innermost_log = nullptr;

}  // namespace

AssignmentLog::AssignmentLog() : outer_(std::exchange(innermost_log, this)) {}
AssignmentLog::~AssignmentLog() { innermost_log = outer_; }

bool AssignmentLog::is_active() { return innermost_log != nullptr; }

void AssignmentLog::note(const Variable& variable) {
  // A trace that began after the log has tensors of its own, which cannot leave it.
  if (innermost_log != nullptr && innermost_log->recorder_ == active_recorder())
    innermost_log->entries_.emplace_back(variable, variable.value());
}

void AssignmentLog::undo_unless(const Tensor& condition) {
  const Entries entries = std::exchange(entries_, {});
  for (const auto& [variable, before] : std::views::reverse(entries))
    variable.assign(where(condition.to(variable.device()), variable.value(), before));
}

}  // namespace reel::internal
