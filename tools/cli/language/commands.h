#pragma once

#include "reel/tools/cli/common/flags.h"

namespace reel::cli {

// `reel generate`: streams the continuation to stdout, and gives its speed on stderr.
void generate(const GenerateFlags& flags);

// `reel tune`. Returns the status to exit with.
int tune(const TuneFlags& flags);

}  // namespace reel::cli
