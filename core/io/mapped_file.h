#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <istream>
#include <memory>
#include <streambuf>
#include <string_view>

#include "reel/core/base/files/file.h"

// Files whose bytes the system brings into memory as they are read, and may drop again.
namespace reel::internal {

// A stream's view of a whole mapped file.
class MappedFile final : public std::streambuf {
 public:
  // Maps the open file `descriptor`, which it does not close. It must not be empty.
  explicit MappedFile(int descriptor);

  // The bytes from the reading position on, and what keeps them mapped.
  const char* here() const { return gptr(); }
  const std::shared_ptr<void>& mapping() const { return mapping_; }

 private:
  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode mode) override;
  pos_type seekpos(pos_type position, std::ios::openmode mode) override;

  std::shared_ptr<void> mapping_;
};

// Opens a file for reading as bytes. A regular one of `least_mapped` bytes or more has a MappedFile
// as its buffer. A smaller one is copied, after which nothing that happens to it can reach its
// tensors.
std::unique_ptr<std::istream> open_or_map(const std::filesystem::path& path,
                                          std::uintmax_t least_mapped = 64 << 20);

// Maps a nameless temporary file, which holds all that `produce` passes to `write`.
std::unique_ptr<MappedFile> map_temporary(
    const std::function<void(const WriteBytes& write)>& produce);

}  // namespace reel::internal
