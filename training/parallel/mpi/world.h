#pragma once

#include "reel/training/parallel/process_group.h"

namespace reel {

struct MpiOptions {
  // How long a rank waits for the others, at the start or in an exchange, before it throws
  // kCommunication.
  double timeout_seconds = 600;
};

// Every process that mpirun started, or this one alone without mpirun. Each of them must call it,
// and the first call's options hold. It starts MPI unless the program has, and then ends it at an
// exit with status 0. Any other exit stops the whole job. Ranks that share cores divide
// `num_threads()` between them, and all use the best instruction set that they share. If an MPI
// call fails, this and every later exchange throw kCommunication.
ProcessGroup mpi_world(const MpiOptions& options = {});

}  // namespace reel
