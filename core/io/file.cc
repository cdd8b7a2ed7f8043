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
  const std::string draft = to_text(path.string(), ".", getpid(), "-", serial++, ".tmp");
  std::FILE* file = std::fopen(draft.c_str(), "wbe");
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail_errno(path, "cannot write");
  };
  check(file != nullptr);
  const absl::Cleanup discard = [&] {
    std::fclose(file);
    std::remove(draft.c_str());
  };
  produce([&](std::string_view bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1);
  });
  check(std::fflush(file) == 0 && fsync(fileno(file)) == 0);
  check(std::rename(draft.c_str(), path.c_str()) == 0);
}

}  // namespace reel::internal
