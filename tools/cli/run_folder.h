#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

namespace reel::cli {

inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
// These are written when training ends.
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kModelFile = "model.json";
inline constexpr const char* kStepFile = "step.json";
inline constexpr const char* kEncodingFile = "encoding.json";
inline constexpr const char* kTraceFile = "trace.json";
inline constexpr const char* kReportFile = "report.html";

// Those that a run in `folder` has, or will have.
std::vector<std::filesystem::path> run_files(const std::filesystem::path& folder);

// Where a run's files go. No other run can use it while this lives.
class RunFolder {
 public:
  // Makes the folder if need be. Throws now, and not after training, if it cannot be written to, or
  // if it holds a run that is neither to be resumed nor overwritten.
  RunFolder(std::filesystem::path path, bool resume, bool overwrite);

  std::filesystem::path operator/(const char* file) const { return path_ / file; }

  // Has `write` fill a draft folder, and only then moves its files in. So a failure, such as a full
  // disk, does not leave files of two runs side by side.
  void save(const std::function<void(const std::filesystem::path& draft)>& write) const;

 private:
  void lock();
  void remove_drafts() const;

  std::filesystem::path path_;
  std::shared_ptr<void> lock_;
};

}  // namespace reel::cli
