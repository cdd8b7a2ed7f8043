#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include <zlib.h>

namespace reel::internal {

// The bytes of a file, inflated if it is gzipped. zlib's own gzread is not used, because it passes
// some truncated files as whole.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path);
  ~GzipFile() { inflateEnd(&stream_); }
  GzipFile(const GzipFile&) = delete;
  GzipFile& operator=(const GzipFile&) = delete;

  // Appends what comes next, and returns false if that is nothing. Throws kFile, without the path,
  // once all that precedes a fault has been given.
  bool read_more(std::string& bytes);

 private:
  bool refill();

  std::ifstream file_;
  std::string input_;
  z_stream stream_{};
  bool is_gzipped_;
  int status_ = Z_OK;
};

}  // namespace reel::internal
