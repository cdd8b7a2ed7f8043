#include "reel/core/io/file.h"

#include <sys/param.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <absl/cleanup/cleanup.h>

#include "reel/core/io/json.h"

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

void check_writable(const std::filesystem::path& folder) {
  if (access(folder.c_str(), W_OK | X_OK) != 0) fail_errno(folder, "cannot write there");
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_file(folder, "cannot write there: ", error.message());
  check_writable(folder);
}

std::filesystem::path folder_of(const std::filesystem::path& file) {
  std::error_code unknown;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(file, unknown), unknown)
      .parent_path();
}

std::filesystem::path file_beside(const std::filesystem::path& model, const std::string& name) {
  const std::filesystem::path folder = folder_of(model);
  std::error_code error;
  std::filesystem::path file = std::filesystem::weakly_canonical(folder / name, error);
  if (std::filesystem::path(name).is_absolute() || name.find('\0') != std::string::npos ||
      (!error && std::ranges::mismatch(folder, file).in1 != folder.end())) {
    refuse("the path ", excerpt(name), " leaves the model's folder");
  }
  if (!std::filesystem::is_regular_file(file, error))
    refuse("there is no file ", excerpt(name), " beside it; copy the two together");
  return file;
}

void write_file(const std::filesystem::path& path,
                const std::function<void(const WriteBytes& write)>& produce) {
  static std::atomic<int> serial = 0;
  // A pipe or a device has no earlier contents to keep, and a link stays a link.
  std::error_code unknown;
  const bool is_stream = std::filesystem::is_other(path, unknown);
  std::filesystem::path target = path;
  for (int links = 0; links < MAXSYMLINKS && std::filesystem::is_symlink(target, unknown); ++links)
    target = target.parent_path() / std::filesystem::read_symlink(target, unknown);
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
  if (const auto earlier = std::filesystem::status(target, unknown); is_regular_file(earlier))
    std::filesystem::permissions(draft, earlier.permissions(), unknown);
  produce([&](std::string_view bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1);
  });
  check(std::fflush(file) == 0);
  if (!is_stream)
    check(fsync(fileno(file)) == 0 && std::rename(draft.c_str(), target.c_str()) == 0);
}

}  // namespace reel::internal
