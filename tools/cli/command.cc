#include "tools/cli/command.h"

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

namespace reel::cli {
namespace {

int leave(const Exit& exit) {
  (exit.status == 0 ? std::cout : std::cerr) << exit.message;
  return exit.status;
}

int dispatch(const Command& command, const ProcessGroup& group) {
  if (group.rank() != 0 && !std::holds_alternative<TrainFlags>(command)) return 0;
  const absl::Overload run{[](const Exit& exit) { return leave(exit); },
                           [&](const TrainFlags& flags) { return train(flags, group); },
                           [](const PredictFlags& flags) { return predict(flags), 0; },
                           [](const ShowFlags& flags) { return show_graph(flags), 0; },
                           [](const RunFlags& flags) { return run_graph(flags), 0; },
                           [](const ConvertFlags& flags) { return convert_graph(flags), 0; },
                           [](DevicesFlags) { return list_devices(), 0; }};
  return std::visit(run, command);
}

}  // namespace

int run_command(int argc, char** argv, const ProcessGroup& group) {
  try {
    // `bazel run` starts a program in a folder of its own, and names the caller's here.
    if (const char* caller = std::getenv("BUILD_WORKING_DIRECTORY"))
      std::filesystem::current_path(caller);
    const int status = dispatch(parse_flags(argc, argv), group);
    if (!std::cout.flush()) throw Error(ErrorKind::kFile, "cannot write to stdout");
    return status;
  } catch (const std::exception& error) {
    // In one piece, so that the lines of several ranks do not mix.
    const std::string who = group.size() > 1 ? "rank " + std::to_string(group.rank()) + ": " : "";
    std::cerr << "reel: " + who + printable(error.what()) + '\n';
    return 1;
  }
}

}  // namespace reel::cli
