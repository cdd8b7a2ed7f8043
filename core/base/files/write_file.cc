// Saving a file: whole or not at all, durably, and with nothing left behind.

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"

namespace reel::internal {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr std::string_view kDraftSuffix = ".tmp";
constexpr std::array kStopSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

void check(bool succeeded, const fs::path& path) {
  if (!succeeded) fail_errno(path, "cannot write");
}

// Takes what `open` returned for `path`.
File buffered(int descriptor, const fs::path& path) {
  check(descriptor >= 0, path);
  File file(fdopen(descriptor, "wb"), std::fclose);
  if (file == nullptr) close(descriptor);
  check(file != nullptr, path);
  return file;
}

void put(std::string_view bytes, const File& file, const fs::path& path) {
  check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1, path);
}

// The link /proc/PID/fd/N that `path` leads through, as /dev/stdout does, if there is one.
std::optional<fs::path> descriptor_link(const fs::path& path) {
  const std::vector<fs::path> chain = link_chain(path);
  for (auto link = chain.begin(); link + 1 != chain.end(); ++link) {
    std::error_code unknown;
    const fs::path folder = fs::canonical(fs::absolute(*link, unknown).parent_path(), unknown);
    struct statfs system = {};
    if (folder.filename() == "fd" && statfs(folder.c_str(), &system) == 0 &&
        system.f_type == PROC_SUPER_MAGIC) {
      return folder / link->filename();
    }
  }
  return std::nullopt;
}

// One of this process's descriptors is shared and not opened again, so that it keeps its position,
// and so that a socket works.
int open_stream(const fs::path& path) {
  const fs::path link = descriptor_link(path).value_or("");
  std::error_code unknown;
  const fs::path self = fs::canonical("/proc/self", unknown);
  if (int descriptor = 0; std::ranges::mismatch(self, link).in1 == self.end() &&
                          absl::SimpleAtoi(link.filename().string(), &descriptor)) {
    std::fflush(stdout);
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  }
  return open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

void give_access(const fs::path& from, int descriptor) {
  struct stat earlier = {};
  if (stat(from.c_str(), &earlier) != 0) return;
  mode_t mode = earlier.st_mode & ACCESSPERMS;
  if (fchown(descriptor, earlier.st_uid, earlier.st_gid) != 0 &&
      fchown(descriptor, static_cast<uid_t>(-1), earlier.st_gid) != 0) {
    mode &= ~S_IRWXG | (mode << 3);  // Another group gets no more than everybody had.
  }
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  if (const ssize_t size = getxattr(from.c_str(), kAccessList, list.data(), list.size()); size > 0)
    fsetxattr(descriptor, kAccessList, list.data(), size, 0);
  fchmod(descriptor, mode);
}

// Holds back the signals that would end the process, until it is destroyed.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    sigemptyset(&held_);
    for (const int signal : kStopSignals) {
      struct sigaction action = {};
      sigaction(signal, nullptr, &action);
      if (action.sa_handler == SIG_DFL && sigismember(&blocked, signal) == 0)
        sigaddset(&held_, signal);
    }
    pthread_sigmask(SIG_BLOCK, &held_, nullptr);
  }
  ~HeldSignals() { pthread_sigmask(SIG_UNBLOCK, &held_, nullptr); }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  bool any_waits() const {
    sigset_t waiting;
    sigpending(&waiting);
    return std::ranges::any_of(kStopSignals, [&](int signal) {
      return sigismember(&held_, signal) == 1 && sigismember(&waiting, signal) == 1;
    });
  }

 private:
  sigset_t held_{};
};

// What a draft's name starts with. It leaves room for the rest within NAME_MAX.
std::string draft_prefix(const fs::path& target) {
  return target.filename().string().substr(0, NAME_MAX - 32) + '.';
}

// The next contents of a file. Where the file system allows, it has no name until it is whole, so
// that even SIGKILL leaves nothing. While it has one, a signal waits for it to be removed.
class Draft {
 public:
  explicit Draft(const fs::path& path) : path_(path) {}
  ~Draft() {
    if (!name_.empty()) unlink(name_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  void begin() {
    // The file that is replaced may be private.
    const mode_t mode = access(target_.c_str(), F_OK) == 0 ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    int descriptor = -1;
    if (access(kDescriptors, X_OK) == 0)
      descriptor = open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) {
      take_name([&](const char* name) {
        descriptor = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        return descriptor >= 0;
      });
    }
    file_ = buffered(descriptor, path_);
  }

  void write(std::string_view bytes) const {
    if (signals_ && signals_->any_waits()) fail_file(path_, "cannot write: interrupted");
    put(bytes, file_, path_);
  }

  void publish() {
    const int descriptor = fileno(file_.get());
    check(std::fflush(file_.get()) == 0, path_);
    give_access(target_, descriptor);
    check(fsync(descriptor) == 0, path_);
    if (name_.empty()) {
      const std::string unnamed = to_text(kDescriptors, descriptor);
      take_name([&](const char* name) {
        return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
      });
    }
    check(std::rename(name_.c_str(), target_.c_str()) == 0, path_);
    name_.clear();
    sync_folder(folder_);
  }

 private:
  static constexpr const char* kDescriptors = "/proc/self/fd/";

  // `create` fails with EEXIST for a name that is in use, and then the next is tried.
  void take_name(const std::function<bool(const char* name)>& create) {
    static std::atomic<unsigned> serial = 0;
    signals_.emplace();
    while (name_.empty()) {
      fs::path name =
          folder_ / to_text(draft_prefix(target_), getpid(), '-', serial++, kDraftSuffix);
      if (create(name.c_str())) {
        name_ = std::move(name);
      } else {
        check(errno == EEXIST, path_);
      }
    }
  }

  fs::path path_;
  fs::path target_ = link_chain(path_).back();  // A link stays a link.
  fs::path folder_ = target_.has_parent_path() ? target_.parent_path() : ".";
  std::optional<HeldSignals> signals_;
  fs::path name_;
  File file_{nullptr, std::fclose};
};

}  // namespace

void check_writable(const fs::path& folder) {
  if (access(folder.c_str(), W_OK | X_OK) != 0) fail_errno(folder, "cannot write there");
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) {
    if (folder.has_relative_path() && folder.has_parent_path() &&
        !fs::exists(folder.parent_path(), error)) {
      make_folder(folder.parent_path());
    }
    fs::create_directory(folder, error);
    if (error) fail_file(folder, "cannot write there: ", error.message());
    sync_folder(folder / "..");
  }
  check_writable(folder);
}

void check_replaceable(const fs::path& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) return check(errno == ENOENT, path);
  if (S_ISDIR(file.st_mode)) fail_file(path, "cannot write: it is a folder");
  if (is_stream(path)) return;
  if ((file.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || access(path.c_str(), W_OK) != 0)
    fail_file(path, "cannot write: it is read-only");
}

bool is_stream(const fs::path& path) {
  std::error_code unknown;
  return fs::is_other(path, unknown) || descriptor_link(path).has_value();
}

void write_file(const fs::path& path, const std::function<void(const WriteBytes& write)>& produce) {
  check_replaceable(path);
  if (is_stream(path)) {
    const File stream = buffered(open_stream(path), path);
    produce([&](std::string_view bytes) { put(bytes, stream, path); });
    return check(std::fflush(stream.get()) == 0, path);
  }
  Draft draft(path);
  draft.begin();
  produce([&](std::string_view bytes) { draft.write(bytes); });
  draft.publish();
}

void remove_drafts(const fs::path& path) {
  const std::string prefix = draft_prefix(path);
  std::error_code error;
  for (const fs::path& file :
       std::vector<fs::path>(fs::directory_iterator(folder_of(path), error), {})) {
    const std::string name = file.filename();
    std::string_view numbers = name;
    if (absl::ConsumePrefix(&numbers, prefix) && absl::ConsumeSuffix(&numbers, kDraftSuffix) &&
        std::ranges::count(numbers, '-') == 1 &&
        numbers.find_first_not_of("-0123456789") == std::string_view::npos) {
      fs::remove(file, error);
    }
  }
}

void copy_access(const fs::path& from, const fs::path& to) {
  const int descriptor = open(to.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  const absl::Cleanup closer = [&] { close(descriptor); };
  give_access(from, descriptor);
}

void sync_folder(const fs::path& folder) {
  // A folder may be writable and not readable, and some file systems cannot sync one.
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  const absl::Cleanup closer = [&] { close(descriptor); };
  check(fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP, folder);
}

}  // namespace reel::internal
