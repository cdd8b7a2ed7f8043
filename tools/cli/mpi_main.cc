// The `reel_mpi` command, for mpirun to start.

#include "reel/mpi.h"
#include "reel/tools/cli/command.h"

int main(int argc, char** argv) {
  return reel::cli::run_command(argc, argv, [] { return reel::mpi_world(); });
}
