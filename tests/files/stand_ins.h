#pragma once

#include <functional>
#include <string>
#include <vector>

// A test that links this has its own versions of a few system calls, which play other machines.
namespace reel {

struct StandIns {
  // If 0 or more, the process is killed in place of a rename or a removal, after so many of them.
  int changes_until_kill = -1;
  bool has_unnamed_files = true;  // NFS has no O_TMPFILE.
  bool has_links = true;          // FAT has none.
  // If above 0, the kernel has 4,096 possible CPUs, and the process may use so many of the last.
  int allowed_cpus = 0;
  std::vector<std::string> calls;  // Each is "sync file", "sync folder" or "rename".
};

extern StandIns stand_ins;

// Runs `work` in a child process, and returns its status as a shell gives it.
int status_of_child(const std::function<int()>& work);

}  // namespace reel
