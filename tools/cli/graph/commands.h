#pragma once

#include "reel/tools/cli/common/flags.h"

// The commands under `reel graph`.
namespace reel::cli {

void show_graph(const ShowFlags& flags);
void run_graph(const RunFlags& flags);
void convert_graph(const ConvertFlags& flags);

}  // namespace reel::cli
