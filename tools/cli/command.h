#pragma once

#include "reel/training/parallel/process_group.h"

namespace reel::cli {

// Does what the command line says, and returns the exit status. The whole group that `join_group`
// gives trains, and its rank 0 does anything else.
int run_command(int argc, char** argv, ProcessGroup (*join_group)());

}  // namespace reel::cli
