#include "reel/training/data/input_file.h"

#include <array>

#include "reel/core/io/file.h"

namespace reel::internal {
namespace {

constexpr unsigned kChunkBytes = 1 << 16;
constexpr int kGzipFirstByte = 0x1F;
constexpr int kGzipWindowBits = 16 + MAX_WBITS;
constexpr std::size_t kFirstBytes = 4096;

FileFormat format_of(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.starts_with("SQLite format 3\0"sv)) return FileFormat::kSqlite;
  if (start.starts_with("\x93NUMPY")) return FileFormat::kNpy;
  if (start.starts_with("PK\x03\x04")) return FileFormat::kZip;
  const bool is_idx =
      start.size() > 3 && start.starts_with("\0\0"sv) && start[2] >= 0x08 && start[2] <= 0x0E;
  return is_idx ? FileFormat::kIdx : FileFormat::kText;
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : path_(path),
      file_(open_file(path)),
      input_(kChunkBytes, '\0'),
      is_gzipped_(file_.peek() == kGzipFirstByte) {
  if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK)
    fail(ErrorKind::kOutOfMemory, "cannot start zlib");
  in_file(path, [&] { read_to(kFirstBytes); });
  format_ = format_of(buffer_);
}

bool InputFile::refill() {
  if (file_.read(input_.data(), kChunkBytes).bad()) refuse("cannot read on");
  stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
  stream_.avail_in = file_.gcount();
  return stream_.avail_in > 0;
}

bool InputFile::read_more() {
  const std::size_t kept = buffer_.size();
  if (!is_gzipped_ && refill()) buffer_.append(input_, 0, stream_.avail_in);
  while (is_gzipped_ && buffer_.size() == kept) {
    if (status_ != Z_OK && status_ != Z_STREAM_END) {
      refuse("the gzip data is ", status_ == Z_BUF_ERROR ? "truncated" : "corrupt");
    }
    const bool has_input = stream_.avail_in > 0 || refill();
    if (status_ == Z_STREAM_END) {
      if (!has_input) break;
      inflateReset(&stream_);  // Gzip files may be joined end to end.
    }
    buffer_.resize(kept + kChunkBytes);
    stream_.next_out = reinterpret_cast<Bytef*>(&buffer_[kept]);
    stream_.avail_out = kChunkBytes;
    status_ = inflate(&stream_, Z_NO_FLUSH);
    buffer_.resize(buffer_.size() - stream_.avail_out);
  }
  return buffer_.size() > kept;
}

bool InputFile::read_to(std::size_t count) {
  while (buffer_.size() < count) {
    if (!read_more()) return false;
  }
  return true;
}

void InputFile::refuse_format(std::string_view expected) const {
  constexpr std::array kDescriptions = {
      "does not start as one", "is an SQLite database",
      "is a .npy array, which trains with a file of labels (--labels)",
      "is an IDX array, which trains with a file of labels (--labels)",
      "is a zip archive, as .xlsx and .npz files are; save a sheet as CSV, or unzip it"};
  fail_file(path_, "expected ", expected, ", but it ", kDescriptions[static_cast<int>(format())]);
}

}  // namespace reel::internal
