#pragma once

#include "tools/cli/flags.h"

namespace reel::cli {

// `reel train`. Progress goes to stderr, and the result to stdout as one line of JSON. Returns the
// exit status.
int train(const TrainFlags& flags);

}  // namespace reel::cli
