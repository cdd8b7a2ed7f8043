#include "reel/core/io/file.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <absl/cleanup/cleanup.h>

namespace reel::internal {

void fail_errno(const std::filesystem::path& path, std::string_view action) {
  fail_file(path, action, ": ", std::generic_category().message(errno));
}

std::ifstream open_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  // A folder opens, and fails only when it is read.
  if (file.peek(); file.fail()) fail_errno(path, "cannot read");
  file.clear();
  return file;
}

void write_file(const std::filesystem::path& path,
                const std::function<void(const WriteBytes& write)>& produce) {
  static std::atomic<int> serial = 0;
  // A pipe or a device has no earlier contents to keep, and a link stays a link.
  std::error_code unknown;
  const bool is_stream = std::filesystem::is_other(path, unknown);
  const std::filesystem::path target = std::filesystem::is_symlink(path, unknown)
                                           ? std::filesystem::weakly_canonical(path, unknown)
                                           : path;
  const std::string draft = to_text(target.string(), ".", getpid(), "-", serial++, ".tmp");
  std::FILE* file = std::fopen(is_stream ? path.c_str() : draft.c_str(), "wbe");
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail_errno(path, "cannot write");
  };
  check(file != nullptr);
  const absl::Cleanup discard = [&] {
    std::fclose(file);
    if (!is_stream) std::remove(draft.c_str());
  };
  produce([&](std::string_view bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1);
  });
  check(std::fflush(file) == 0);
  if (!is_stream)
    check(fsync(fileno(file)) == 0 && std::rename(draft.c_str(), target.c_str()) == 0);
}

}  // namespace reel::internal
