#pragma once

#include <cstdint>
#include <filesystem>

#include "reel/graph/plan/profiler.h"
#include "reel/tools/cli/common/flags.h"
#include "reel/tools/cli/common/json_line.h"
#include "reel/training/parallel/process_group.h"
#include "reel/training/trainer/fit.h"

// What the commands that train share, around their `Trainer::fit`.
namespace reel::cli {

// Has the fit keep its checkpoint and its metrics in `folder`, and carry on from there if it
// `resumes`. From now on the first SIGINT or SIGTERM is only noted, and a second ends the program.
void keep_checkpoints(FitOptions& options, const OutputFlags& flags,
                      const std::filesystem::path& folder, bool resumes,
                      const ProcessGroup& group = {});
bool has_caught_signal();

// Says how to carry on a fit that a signal has stopped, and gives the status to exit with.
int report_stop(const FitResult& result, const std::filesystem::path& folder);

// Throws if a resumed fit had made more steps than were asked for in all.
void check_not_past_end(const FitResult& result, std::int64_t epochs, std::int64_t steps_per_epoch);

[[noreturn]] void fail_not_finite(const char* what, const char* when, std::int64_t step);

JsonLine& add_scores(JsonLine& line, const Scores& scores);
// Writes a line for each epoch.
void write_metrics(const FitResult& result, const std::filesystem::path& folder);

// Prints the kernels' times, and saves their trace in `folder` unless that is empty.
void show_profile(const Profiler& profiler, const std::filesystem::path& folder);

}  // namespace reel::cli
