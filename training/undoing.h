#pragma once

#include "reel/core/dispatch/assignment_log.h"

// Takes assignments back by ops, so that a plan can decide whether to.
namespace reel::internal {

// Gives each Variable its first value again, unless the bool tensor `condition` holds.
void undo_unless(const AssignmentLog::Entries& entries, const Tensor& condition);

// Whether `condition` holds, and every element that was finite before these assignments still is.
Tensor and_still_finite(Tensor condition, const AssignmentLog::Entries& entries);

}  // namespace reel::internal
