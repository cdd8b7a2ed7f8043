#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/base/fail.h"

namespace reel::internal {

// Throws kFile with "path: cause".
template <typename... Parts>
[[noreturn]] void fail_file(const std::filesystem::path& path, const Parts&... cause) {
  fail(ErrorKind::kFile, path.string(), ": ", cause...);
}

// The same without the path, inside a `with_context` that adds it.
template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorKind::kFile, parts...);
}

// Throws kFile with "path: action: " and what errno says.
[[noreturn]] void fail_errno(const std::filesystem::path& path, std::string_view action);

// Returns `read()`. An Error from it gets `place()` before its message, and becomes a kFile error
// unless the memory or the device is at fault.
template <typename Place, typename Read>
decltype(auto) with_context(const Place& place, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    const bool is_elsewhere =
        error.kind() == ErrorKind::kOutOfMemory || error.kind() == ErrorKind::kDevice;
    fail(is_elsewhere ? error.kind() : ErrorKind::kFile, place(), ": ", error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::kOutOfMemory, place(), ": out of memory");
  }
}

// The same with a file for the place.
template <typename Read>
decltype(auto) in_file(const std::filesystem::path& path, const Read& read) {
  return with_context([&] { return path.string(); }, read);
}

// Opens a file for reading as bytes.
std::ifstream open_file(const std::filesystem::path& path);

// All the bytes of a file.
std::string read_file(const std::filesystem::path& path);

// Lists what `open_file` opens on this thread while it lives, such as a model's external data.
class OpenedFiles {
 public:
  OpenedFiles();
  ~OpenedFiles();
  OpenedFiles(const OpenedFiles&) = delete;
  OpenedFiles& operator=(const OpenedFiles&) = delete;

  std::vector<std::filesystem::path> paths() const { return paths_; }

 private:
  // Mutable, so that a const list is filled too.
  mutable std::vector<std::filesystem::path> paths_;
  std::vector<std::filesystem::path>* outer_;
};

// Up to `most` bytes from the start of a regular file, and "" for any other path.
std::string first_bytes(const std::filesystem::path& path, std::size_t most);

// `path`, and then the target of each symbolic link in turn. The last need not exist.
std::vector<std::filesystem::path> link_chain(const std::filesystem::path& path);

// The folder that holds `file`, or what it links to.
std::filesystem::path folder_of(const std::filesystem::path& file);

// The file that a model calls `name`. Throws kFile unless, once links are followed, it is a regular
// file in the model's folder or below it. A model that is a link has its target's folder too.
std::filesystem::path file_beside(const std::filesystem::path& model, const std::string& name);

// These throw kFile unless files can be made in `folder`. The second first makes it, if need be.
void check_writable(const std::filesystem::path& folder);
void make_folder(const std::filesystem::path& folder);

// Throws kFile if `path` is a folder or a read-only file. That binds root too.
void check_replaceable(const std::filesystem::path& path);

// Whether `path` is a pipe, a device or an open descriptor such as /dev/stdout, which is written
// to and never replaced.
bool is_stream(const std::filesystem::path& path);

using WriteBytes = std::function<void(std::string_view bytes)>;

// Replaces the file at `path` with all that `produce` passes to `write`, or else leaves it whole.
// The new file has the old one's owner and permissions, and is on the disk when this returns.
void write_file(const std::filesystem::path& path,
                const std::function<void(const WriteBytes& write)>& produce);
inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  write_file(path, [&](const WriteBytes& write) { write(bytes); });
}

// Removes what `write_file` left beside `path` when it was killed. Nobody may be writing to `path`.
void remove_drafts(const std::filesystem::path& path);

// Gives the file `to` the owner, group and permissions of `from`, if both exist, as far as this
// process may.
void copy_access(const std::filesystem::path& from, const std::filesystem::path& to);

// Waits until the names in `folder` would outlast a power cut.
void sync_folder(const std::filesystem::path& folder);

}  // namespace reel::internal
