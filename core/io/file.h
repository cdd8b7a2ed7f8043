#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>

#include "reel/core/fail.h"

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

// Returns `read()`. An Error from it becomes a kFile error whose message starts with `place()`.
template <typename Place, typename Read>
decltype(auto) with_context(const Place& place, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    const bool is_elsewhere =
        error.kind() == ErrorKind::kOutOfMemory || error.kind() == ErrorKind::kDevice;
    fail(is_elsewhere ? error.kind() : ErrorKind::kFile, place(), ": ", error.what());
  }
}

// The same with a file for the place.
template <typename Read>
decltype(auto) in_file(const std::filesystem::path& path, const Read& read) {
  return with_context([&] { return path.string(); }, read);
}

// Opens a file for reading as bytes.
std::ifstream open_file(const std::filesystem::path& path);

// These throw kFile unless files can be made in `folder`. The second first makes it, if need be.
void check_writable(const std::filesystem::path& folder);
void make_folder(const std::filesystem::path& folder);

// The folder that holds `file`, or what it links to.
std::filesystem::path folder_of(const std::filesystem::path& file);

// The file that a model calls `name`. Throws kFile unless it is a regular one in the model's folder
// or below it, once links are followed.
std::filesystem::path file_beside(const std::filesystem::path& model, const std::string& name);

using WriteBytes = std::function<void(std::string_view bytes)>;

// Replaces the file at `path` with all that `produce` passes to `write`, or else leaves it whole.
void write_file(const std::filesystem::path& path,
                const std::function<void(const WriteBytes& write)>& produce);
inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  write_file(path, [&](const WriteBytes& write) { write(bytes); });
}

}  // namespace reel::internal
