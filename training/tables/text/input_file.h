#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>

#include <zlib.h>

namespace reel::internal {

enum class FileFormat : std::uint8_t { kText, kSqlite, kNpy, kIdx, kZip };

// The bytes of a file or a pipe, inflated if it is gzipped. zlib's own gzread is not used, because
// it passes some truncated files as whole.
class InputFile {
 public:
  // If the file is text and an `encoding` is named, its bytes are given as UTF-8.
  explicit InputFile(const std::filesystem::path& path, const std::string& encoding = "");
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  bool is_gzipped() const { return is_gzipped_; }

  // What has been read and not yet dropped.
  std::string& buffer() { return buffer_; }

  // Adds to that, and returns false if there is nothing more. Throws kFile, without the path, once
  // all that precedes a fault has been given.
  bool read_more();
  // The same, until the buffer has `count` bytes.
  bool read_to(std::size_t count);

  // By its first bytes.
  FileFormat format() const { return format_; }
  // Throws, with the path, for a reader that wanted something else.
  [[noreturn]] void refuse_format(std::string_view expected) const;

 private:
  bool refill();
  bool skip_padding();
  bool unpack_more(std::string& bytes);
  bool decode_more();

  std::filesystem::path path_;
  std::ifstream file_;
  std::string input_;
  std::string buffer_;
  z_stream stream_{};
  std::unique_ptr<z_stream, int (*)(z_stream*)> ends_stream_{&stream_, inflateEnd};
  bool is_gzipped_ = false;
  int status_ = Z_OK;
  FileFormat format_;
  std::string encoding_;
  std::shared_ptr<void> decoder_;
  std::string undecoded_;
  bool is_undecodable_ = false;
};

}  // namespace reel::internal
