#include "reel/tools/cli/run_folder/fitting.h"

#include <atomic>
#include <csignal>
#include <iostream>

#include "reel/core/base/files/file.h"
#include "reel/tools/cli/run_folder/run_folder.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr int kStatusOfSignals = 128;

std::atomic<int> caught_signal = 0;

void catch_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

void keep_checkpoints(FitOptions& options, const OutputFlags& flags, const fs::path& folder,
                      bool resumes, const ProcessGroup& group) {
  options.checkpoint = folder / kCheckpointFile;
  options.checkpoint_seconds = flags.checkpoint_seconds;
  options.resume = resumes;
  options.overwrite = !resumes && flags.overwrite;
  if (flags.resume && !resumes && group.rank() == 0)
    std::cerr << "there is no checkpoint in " << flags.out << ", so this starts at step 0\n";
  options.on_checkpoint = [folder](FitEvent& event) { write_metrics(event.result, folder); };
  catch_signals();
}

bool has_caught_signal() { return caught_signal != 0; }

int report_stop(const FitResult& result, const fs::path& folder) {
  std::cerr << "reel: stopped after step " << result.steps << ", with a checkpoint in "
            << folder.string() << "; repeat the command with --resume to carry on\n";
  return kStatusOfSignals + (caught_signal != 0 ? caught_signal.load() : SIGTERM);
}

void check_not_past_end(const FitResult& result, std::int64_t epochs,
                        std::int64_t steps_per_epoch) {
  if (result.steps > epochs * steps_per_epoch) {
    fail(ErrorKind::kInvalidArgument, "the checkpoint is past the end of epoch ", epochs,
         " already, and --epochs is the total");
  }
}

void fail_not_finite(const char* what, const char* when, std::int64_t step) {
  fail(ErrorKind::kInvalidArgument, what, " is not finite ", when, " step ", step,
       "; look for very large values in the data, or start again with a lower --learning-rate");
}

JsonLine& add_scores(JsonLine& line, const Scores& scores) {
  for (const char* name :
       {"train_loss", "test_loss", "test_accuracy", "test_rmse", "train_accuracy", "train_rmse",
        "validation_loss", "validation_accuracy", "validation_rmse", "test_perplexity"}) {
    if (scores.contains(name)) line.add(name, scores.at(name));
  }
  return line;
}

void write_metrics(const FitResult& result, const fs::path& folder) {
  std::string text;
  for (const EpochRecord& record : result.history) {
    JsonLine line;
    line.add("epoch", record.epoch).add("steps", record.steps);
    text +=
        add_scores(line, record.scores).add("learning_rate", record.learning_rate).text() + '\n';
  }
  write_file(folder / kMetricsFile, text);
}

void show_profile(const Profiler& profiler, const fs::path& folder) {
  const std::vector<Profile> profiles = profiler.profiles();
  for (const Profile& profile : profiles) std::cerr << profile;
  if (!folder.empty() && !profiles.empty()) profiler.save_trace(folder / kTraceFile);
}

}  // namespace reel::cli
