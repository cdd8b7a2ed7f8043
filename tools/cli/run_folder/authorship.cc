#include "reel/tools/cli/run_folder/authorship.h"

#include <algorithm>
#include <string>

#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/core/io/safetensors.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/reel.h"
#include "reel/tools/cli/run_folder/run_folder.h"
#include "reel/training/trainer/checkpoint.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::size_t kHeadBytes = 16 << 10;

// Nothing marks a plain file of tensors as Reel's, but the graph beside it has the same weights.
bool holds_weights_of(const fs::path& file, const fs::path& graph) {
  const TensorMap weights = state(load_graph(graph, Device::cpu()));
  return std::ranges::equal(load_tensors(file), weights, [](const auto& a, const auto& b) {
    return a.first == b.first && bytes_of(a.second, "train") == bytes_of(b.second, "train");
  });
}

bool has_reels_contents(const fs::path& file) {
  const fs::path name = file.filename();
  if (name == kWeightsFile) return holds_weights_of(file, file.parent_path() / kModelFile);
  if (name == kEncodingFile) return data::load_encoding(file), true;

  const std::string head = first_bytes(file, kHeadBytes);
  if (name == kCheckpointFile) return absl::StrContains(head, to_text('"', kCheckpointKey, "\":"));
  if (name == kAdapterFile)
    return head.starts_with("GGUF") && absl::StrContains(head, "reel.version");
  if (name == kMetricsFile) return head.starts_with(R"({"epoch": 1, "steps": )");
  if (name == kTraceFile) return head.starts_with(R"({"traceEvents":[{"args":{"bytes":)");
  if (name == kReportFile)
    return head.starts_with("<!doctype html>") && absl::StrContains(head, "<title>Training on ");
  return absl::StrContains(head, R"("format": "reel-graph")");
}

}  // namespace

bool is_written_by_reel(const fs::path& file) {
  try {
    return fs::is_regular_file(file) && (fs::is_empty(file) || has_reels_contents(file));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kFile) throw;
    return false;
  }
}

}  // namespace reel::cli
