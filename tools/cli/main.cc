// The `reel` command.

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include <absl/functional/overload.h>

#include "reel/core/error.h"
#include "tools/cli/devices.h"
#include "tools/cli/flags.h"
#include "tools/cli/graph/commands.h"
#include "tools/cli/predict.h"
#include "tools/cli/printable.h"
#include "tools/cli/train.h"

int main(int argc, char** argv) {
  using namespace reel::cli;
  try {
    // `bazel run` starts a program in a folder of its own, and names the caller's here.
    if (const char* caller = std::getenv("BUILD_WORKING_DIRECTORY"))
      std::filesystem::current_path(caller);
    const absl::Overload run{[](const Exit& exit) { return exit.status; },
                             [](const TrainFlags& flags) { return train(flags); },
                             [](const PredictFlags& flags) { return predict(flags), 0; },
                             [](const ShowFlags& flags) { return show_graph(flags), 0; },
                             [](const RunFlags& flags) { return run_graph(flags), 0; },
                             [](const ConvertFlags& flags) { return convert_graph(flags), 0; },
                             [](DevicesFlags) { return list_devices(), 0; }};
    const int status = std::visit(run, parse_flags(argc, argv));
    if (!std::cout.flush()) throw reel::Error(reel::ErrorKind::kFile, "cannot write to stdout");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "reel: " << printable(error.what()) << '\n';
    return 1;
  }
}
