// Finding and opening files. write_file.cc has the saving of them.

#include "reel/core/base/files/file.h"

#include <sys/param.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"

namespace reel::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::streamsize kChunkBytes = 1 << 16;

thread_local std::vector<fs::path>* opened_files = nullptr;

// The folder whose entry `path` is, even if that entry is a link.
fs::path parent_of(const fs::path& path) {
  std::error_code unknown;
  return fs::weakly_canonical(fs::absolute(path, unknown).parent_path(), unknown);
}

}  // namespace

void fail_errno(const fs::path& path, std::string_view action) {
  fail_file(path, action, ": ", std::generic_category().message(errno));
}

std::ifstream open_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  // A folder opens, and fails only when it is read.
  if (file.peek(); file.fail()) fail_errno(path, "cannot read");
  file.clear();
  if (opened_files != nullptr && (opened_files->empty() || opened_files->back() != path))
    opened_files->push_back(path);
  return file;
}

// To copy between streams would hide a failed read, or a failed allocation, as the file's end.
std::string read_file(const fs::path& path) {
  std::ifstream file = open_file(path);
  return in_file(path, [&] {
    std::string bytes;
    for (std::string chunk(kChunkBytes, '\0'); file;)
      bytes.append(chunk, 0, file.read(chunk.data(), kChunkBytes).gcount());
    if (file.bad()) refuse("cannot read on");
    return bytes;
  });
}

OpenedFiles::OpenedFiles() : outer_(std::exchange(opened_files, &paths_)) {}

OpenedFiles::~OpenedFiles() { opened_files = outer_; }

std::string first_bytes(const fs::path& path, std::size_t most) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return "";
  std::string bytes(most, '\0');
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

std::vector<fs::path> link_chain(const fs::path& path) {
  std::vector<fs::path> chain = {path};
  while (chain.size() <= MAXSYMLINKS) {
    std::error_code no_link;
    const fs::path target = fs::read_symlink(chain.back(), no_link);
    if (no_link) break;
    chain.push_back(chain.back().parent_path() / target);
  }
  return chain;
}

fs::path folder_of(const fs::path& file) { return parent_of(link_chain(file).back()); }

// In Hugging Face's cache the names are links in one folder, and the bytes lie in another.
fs::path file_beside(const fs::path& model, const std::string& name) {
  const fs::path below = fs::path(name).lexically_normal();
  const auto refuse_name = [&] {
    refuse("the path ", excerpt(name), " leaves the model's folder");
  };
  if (below.is_absolute() || name.find('\0') != std::string::npos ||
      (!below.empty() && *below.begin() == "..")) {
    refuse_name();
  }
  std::vector<fs::path> folders = map_each(link_chain(model), parent_of);
  std::ranges::reverse(folders);
  for (const fs::path& folder : folders) {
    std::error_code absent;
    fs::path file = fs::canonical(folder / name, absent);
    if (absent) continue;
    const auto holds_it = [&](const fs::path& place) {
      return !place.empty() && std::ranges::mismatch(place, file).in1 == place.end();
    };
    if (std::ranges::none_of(folders, holds_it)) refuse_name();
    if (fs::is_regular_file(file, absent)) return file;
  }
  refuse("there is no file ", excerpt(name), " beside it; copy the two together");
}

}  // namespace reel::internal
