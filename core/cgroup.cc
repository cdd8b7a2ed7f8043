#include "reel/core/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace reel::internal {
namespace {

namespace fs = std::filesystem;

// A group without a limit has the quota "max" in version 2, and -1 in version 1.
std::optional<int> quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::clamp(quota / period, 1.0, 1e6));
}

}  // namespace

std::optional<int> cgroup_core_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "id:controllers:/path". Version 2 names no controllers, and version 1 mounts a folder for
    // each.
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    const fs::path mount = root / "sys/fs/cgroup" / line.substr(first, second - first);
    for (fs::path path = fs::path(line.substr(second + 1)).relative_path();;
         path = path.parent_path()) {
      if (const auto quota = quota_of(mount / path)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (path.empty()) break;
    }
  }
  return tightest;
}

}  // namespace reel::internal
