#include "reel/training/tables/text/input_file.h"

#include <array>
#include <cerrno>
#include <utility>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/text/cells.h"

// The C library's own. <iconv.h> may be that of GNU libiconv, which renames them to need itself.
extern "C" {
void* iconv_open(const char* to, const char* from);
std::size_t iconv(void* decoder, char** from, std::size_t* unused, char** to, std::size_t* room);
int iconv_close(void* decoder);
}

namespace reel::internal {
namespace {

constexpr unsigned kChunkBytes = 1 << 16;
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

InputFile::InputFile(const std::filesystem::path& path, const std::string& encoding)
    : path_(path), file_(open_file(path)), input_(kChunkBytes, '\0'), encoding_(encoding) {
  if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK)
    fail(ErrorKind::kOutOfMemory, path.string(), ": out of memory");
  in_file(path, [&] {
    is_gzipped_ = refill() && input_.starts_with("\x1F\x8B");
    read_to(kFirstBytes);
    format_ = format_of(buffer_);
    if (encoding.empty() || format_ != FileFormat::kText) return;
    void* decoder = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(decoder) == -1)
      refuse("there is no encoding ", in_quotes(encoding), "; iconv --list has the names");
    decoder_.reset(decoder, iconv_close);
    undecoded_.swap(buffer_);
    read_more();
  });
}

// Returns whether there is input to use, after reading some if there was none.
bool InputFile::refill() {
  if (stream_.avail_in > 0) return true;
  if (file_.read(input_.data(), kChunkBytes).bad()) refuse("cannot read on");
  stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
  stream_.avail_in = file_.gcount();
  return stream_.avail_in > 0;
}

// Passes the zeros with which tar and tapes fill a block, and returns whether anything follows.
bool InputFile::skip_padding() {
  for (; refill(); ++stream_.next_in, --stream_.avail_in) {
    if (*stream_.next_in != 0) return true;
  }
  return false;
}

bool InputFile::unpack_more(std::string& bytes) {
  const std::size_t kept = bytes.size();
  if (!is_gzipped_ && refill()) bytes.append(input_, 0, std::exchange(stream_.avail_in, 0));
  while (is_gzipped_ && bytes.size() == kept) {
    if (status_ == Z_MEM_ERROR) throw std::bad_alloc();
    if (status_ != Z_OK && status_ != Z_STREAM_END)
      refuse("the gzip data is ", status_ == Z_BUF_ERROR ? "truncated" : "corrupt");
    if (status_ == Z_STREAM_END) {
      if (!skip_padding()) break;
      inflateReset(&stream_);  // Gzip files may be joined end to end.
    }
    refill();
    bytes.resize(kept + kChunkBytes);
    stream_.next_out = reinterpret_cast<Bytef*>(&bytes[kept]);
    stream_.avail_out = kChunkBytes;
    status_ = inflate(&stream_, Z_NO_FLUSH);
    bytes.erase(kept + kChunkBytes - stream_.avail_out);
  }
  return bytes.size() > kept;
}

bool InputFile::decode_more() {
  const std::size_t kept = buffer_.size();
  for (bool is_last = false; buffer_.size() == kept && !is_last;) {
    if (is_undecodable_) refuse("it is not ", encoding_, " text; name its encoding (--encoding)");
    const bool has_more = unpack_more(undecoded_);
    is_last = !has_more && undecoded_.empty();
    // With no input, iconv gives up a letter that it has held back in case an accent follows.
    char* from = is_last ? nullptr : undecoded_.data();
    std::size_t unused = undecoded_.size();
    std::size_t room = 4 * (unused + 4);
    buffer_.resize(kept + room);
    char* to = &buffer_[kept];
    const bool has_stopped = iconv(decoder_.get(), &from, &unused, &to, &room) == SIZE_MAX;
    is_undecodable_ = has_stopped && (errno == EILSEQ || (errno == EINVAL && !has_more));
    buffer_.erase(to - buffer_.data());
    undecoded_.erase(0, undecoded_.size() - unused);
  }
  return buffer_.size() > kept;
}

bool InputFile::read_more() { return decoder_ ? decode_more() : unpack_more(buffer_); }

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
