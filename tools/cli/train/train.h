#pragma once

#include "reel/tools/cli/common/flags.h"
#include "reel/training/parallel/process_group.h"

namespace reel::cli {

// `reel train`. Progress goes to stderr, and the result to stdout as one line of JSON. Returns the
// exit status. In a group, only rank 0 prints and writes.
int train(const TrainFlags& flags, const ProcessGroup& group);

}  // namespace reel::cli
