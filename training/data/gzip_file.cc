#include "reel/training/data/gzip_file.h"

#include "reel/core/io/file.h"

namespace reel::internal {
namespace {

constexpr unsigned kChunkBytes = 1 << 16;
constexpr int kGzipFirstByte = 0x1F;
constexpr int kGzipWindowBits = 16 + MAX_WBITS;

}  // namespace

GzipFile::GzipFile(const std::filesystem::path& path)
    : file_(open_file(path)),
      input_(kChunkBytes, '\0'),
      is_gzipped_(file_.peek() == kGzipFirstByte) {
  if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK)
    fail(ErrorKind::kOutOfMemory, "cannot start zlib");
}

bool GzipFile::refill() {
  if (file_.read(input_.data(), kChunkBytes).bad()) fail(ErrorKind::kFile, "cannot read on");
  stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
  stream_.avail_in = file_.gcount();
  return stream_.avail_in > 0;
}

bool GzipFile::read_more(std::string& bytes) {
  const std::size_t kept = bytes.size();
  if (!is_gzipped_ && refill()) bytes.append(input_, 0, stream_.avail_in);
  while (is_gzipped_ && bytes.size() == kept) {
    if (status_ != Z_OK && status_ != Z_STREAM_END) {
      fail(ErrorKind::kFile, "the gzip data is ", status_ == Z_BUF_ERROR ? "truncated" : "corrupt");
    }
    const bool has_input = stream_.avail_in > 0 || refill();
    if (status_ == Z_STREAM_END) {
      if (!has_input) break;
      inflateReset(&stream_);  // Gzip files may be joined end to end.
    }
    bytes.resize(kept + kChunkBytes);
    stream_.next_out = reinterpret_cast<Bytef*>(&bytes[kept]);
    stream_.avail_out = kChunkBytes;
    status_ = inflate(&stream_, Z_NO_FLUSH);
    bytes.resize(bytes.size() - stream_.avail_out);
  }
  return bytes.size() > kept;
}

}  // namespace reel::internal
