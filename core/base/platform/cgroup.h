#pragma once

#include <filesystem>
#include <optional>

namespace reel::internal {

// How many whole cores, and at least one, the process's control groups let it keep busy, if they
// set a limit. `root` is the folder that holds proc/ and sys/.
std::optional<int> cgroup_core_quota(const std::filesystem::path& root);

}  // namespace reel::internal
