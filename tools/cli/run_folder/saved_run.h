#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "reel/training/parallel/process_group.h"

namespace reel::cli {

// A run that `--resume` could carry on.
struct SavedRun {
  std::filesystem::path checkpoint;
  std::map<std::string, std::string> settings;
};

// The runs that have a checkpoint in `folder`, as rank 0 finds them. One that was stopped on its
// way to replacing another comes first.
std::vector<SavedRun> saved_runs(const std::filesystem::path& folder, const ProcessGroup& group);

}  // namespace reel::cli
