// The `reel` command.

#include "reel/tools/cli/command.h"

int main(int argc, char** argv) {
  return reel::cli::run_command(argc, argv, [] { return reel::ProcessGroup(); });
}
