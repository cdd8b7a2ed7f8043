#pragma once

#include "reel/tools/cli/common/flags.h"

namespace reel::cli {

// `reel serve`: answers HTTP requests with a run's model or a graph, until SIGTERM or SIGINT.
void serve(const ServeFlags& flags);

}  // namespace reel::cli
