#include "reel/core/base/platform/cgroup.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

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

// A hierarchy of control groups, where the process can see it.
struct Mount {
  fs::path top;  // The group that is mounted.
  fs::path folder;
};

// The kernel writes a space or a backslash in a path as a backslash and three octal digits.
std::string unescaped(std::string path) {
  for (std::size_t at = path.find('\\'); at < path.size(); at = path.find('\\', at + 1)) {
    const std::string digits = path.substr(at + 1, 3);
    path.replace(at, 4, 1, static_cast<char>(std::strtol(digits.c_str(), nullptr, 8)));
  }
  return path;
}

// The mounts of the hierarchy that has `controllers`, of which version 2 names none. A line of
// mountinfo is "id parent device top folder options [tags] - type source options".
std::vector<Mount> mounts_of(const fs::path& root, const std::string& controllers) {
  std::ifstream table(root / "proc/self/mountinfo");
  if (!table) return {{"/", fs::path("/sys/fs/cgroup") / controllers}};
  std::vector<Mount> mounts;
  for (std::string line; std::getline(table, line);) {
    std::istringstream text(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 6 || words.end() - dash < 3) continue;
    const bool has_controllers =
        (',' + words.back() + ',').find(',' + controllers + ',') != std::string::npos;
    if (controllers.empty() ? dash[1] == "cgroup2" : dash[1] == "cgroup" && has_controllers)
      mounts.push_back({unescaped(words[3]), unescaped(words[4])});
  }
  return mounts;
}

}  // namespace

std::optional<int> cgroup_core_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is "id:controllers:/group".
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    for (const Mount& mount : mounts_of(root, line.substr(first, second - first))) {
      const fs::path below = fs::path(line.substr(second + 1)).lexically_relative(mount.top);
      if (!below.empty() && *below.begin() == "..") continue;
      for (fs::path group = below;; group = group.parent_path()) {
        if (const auto quota = quota_of(root / mount.folder.relative_path() / group))
          tightest = std::min(*quota, tightest.value_or(*quota));
        if (!group.has_relative_path()) break;
      }
    }
  }
  return tightest;
}

}  // namespace reel::internal
