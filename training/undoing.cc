#include "reel/training/undoing.h"

#include <ranges>

#include "reel/core/ops/logic.h"
#include "reel/core/ops/reduction.h"

namespace reel::internal {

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
