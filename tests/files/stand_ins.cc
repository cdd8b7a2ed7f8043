#include "tests/files/stand_ins.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>

namespace reel {

constinit StandIns stand_ins;

int status_of_child(const std::function<int()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) [&]() noexcept { _exit(work()); }();
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace reel

namespace {

using reel::stand_ins;

int refuse_with(int error) {
  errno = error;
  return -1;
}

void count_change() {
  if (stand_ins.changes_until_kill == 0) raise(SIGKILL);
  if (stand_ins.changes_until_kill > 0) --stand_ins.changes_until_kill;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int rename(const char* from, const char* to) noexcept {
  count_change();
  stand_ins.calls.emplace_back("rename");
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int remove(const char* path) noexcept {
  count_change();
  if (unlink(path) == 0) return 0;
  return errno == EISDIR ? rmdir(path) : -1;
}

int symlink(const char* text, const char* path) noexcept {
  return stand_ins.has_links ? symlinkat(text, AT_FDCWD, path) : refuse_with(EPERM);
}

int open(const char* path, int flags, ...) {
  const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  if (is_unnamed && !stand_ins.has_unnamed_files) return refuse_with(EOPNOTSUPP);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = is_unnamed || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}

// No test cuts the power, so it only takes note.
int fsync(int descriptor) {
  struct stat file = {};
  if (fstat(descriptor, &file) != 0) return -1;
  stand_ins.calls.emplace_back(S_ISDIR(file.st_mode) ? "sync folder" : "sync file");
  return 0;
}

int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t* mask) noexcept {
  constexpr int kPossible = 4096;
  CPU_ZERO_S(bytes, mask);
  if (stand_ins.allowed_cpus == 0)
    return syscall(SYS_sched_getaffinity, process, bytes, mask) < 0 ? -1 : 0;
  if (bytes * 8 < kPossible) return refuse_with(EINVAL);
  for (int cpu = kPossible - stand_ins.allowed_cpus; cpu < kPossible; ++cpu)
    CPU_SET_S(cpu, bytes, mask);
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
