#pragma once

#include "reel/training/parallel/process_group.h"

namespace reel::cli {

// Does what the command line says, and returns the exit status. The whole group trains, and rank 0
// does anything else.
int run_command(int argc, char** argv, const ProcessGroup& group);

}  // namespace reel::cli
