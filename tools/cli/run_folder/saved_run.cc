#include "reel/tools/cli/run_folder/saved_run.h"

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/tools/cli/run_folder/run_folder.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/trainer/checkpoint.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

// The JSON that a checkpoint holds beside its tensors, or "" if there is no such file.
std::string description_in(const fs::path& checkpoint) {
  if (std::error_code absent; !fs::exists(checkpoint, absent)) return "";
  const TensorMetadata metadata = load_tensor_metadata(checkpoint);
  return in_file(checkpoint, [&] { return checkpoint_description(metadata); });
}

}  // namespace

std::vector<SavedRun> saved_runs(const fs::path& folder, const ProcessGroup& group) {
  std::vector<SavedRun> runs;
  for (const fs::path& place : {folder / kNextRunFolder, folder}) {
    SavedRun run{place / kCheckpointFile};
    const std::string text =
        first_ranks(group, group.rank() == 0 ? description_in(run.checkpoint) : std::string());
    if (text.empty()) continue;
    in_file(run.checkpoint, [&] {
      const Json saved = parse_json(text);
      for (const auto& [name, value] : as_object(member(saved, "settings"), "the settings"))
        run.settings[name] = as_string(value, name);
    });
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace reel::cli
