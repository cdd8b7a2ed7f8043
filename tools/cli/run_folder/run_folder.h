#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "reel/graph/graph.h"
#include "reel/tools/cli/common/flags.h"

namespace reel::cli {

inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
// These are written when training ends.
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kModelFile = "model.json";
inline constexpr const char* kStepFile = "step.json";
inline constexpr const char* kEncodingFile = "encoding.json";
inline constexpr const char* kAdapterFile = "adapter.gguf";
inline constexpr const char* kTraceFile = "trace.json";
inline constexpr const char* kReportFile = "report.html";

// Where a run that is to replace another keeps its checkpoint and metrics until it has finished.
inline constexpr const char* kNextRunFolder = ".reel-next";

// The files that `reel train` and `reel tune` write when they end. Each is of use only with those
// after it, which is the order that `switch_files` wants.
using ResultNames = std::span<const char* const>;
inline constexpr std::array kTrainResults = {kWeightsFile, kModelFile, kStepFile, kEncodingFile,
                                             kReportFile};
inline constexpr std::array kTuneResults = {kAdapterFile, kReportFile};

// The files that a run in `folder` has, or will have.
std::vector<std::filesystem::path> run_files(const std::filesystem::path& folder,
                                             ResultNames results = kTrainResults);

// What a finished run predicts with.
struct TrainedModel {
  data::Encoding encoding;
  Graph graph;
};

// Both parts are of one run, even while another run takes over the folder.
TrainedModel load_trained_model(const std::filesystem::path& folder, Device device);

// The folder of `--out`. No other run can use it while this lives.
class RunFolder {
 public:
  // If the folder exists, tidies up what a killed run left there.
  RunFolder(const OutputFlags& flags, ResultNames results);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  // Makes the folder if need be. `resumed` is the checkpoint that the run carries on from, or
  // empty. Throws now, and not after training, if the run would replace an input, a read-only
  // file, a file that Reel did not write, or an earlier run without `--overwrite`.
  void claim(const std::filesystem::path& resumed,
             const std::vector<std::filesystem::path>& inputs);

  // The folder for the checkpoint, the metrics and the trace while the run trains.
  const std::filesystem::path& progress() const { return progress_; }

  // Has `write` put the results in a draft folder, and then makes them the folder's in one step.
  void save(const std::function<void(const std::filesystem::path& draft)>& write) const;

 private:
  bool replaces_a_run() const { return progress_ != path_; }
  void take_over();
  void remove_leftovers() const;
  std::vector<std::string> names_to_replace() const;
  void check_ours(const std::vector<std::string>& names) const;

  const OutputFlags& flags_;
  ResultNames results_;
  std::filesystem::path path_;
  std::filesystem::path progress_;
  std::shared_ptr<void> lock_;
};

}  // namespace reel::cli
