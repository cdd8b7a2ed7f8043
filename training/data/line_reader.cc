#include "reel/training/data/line_reader.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <zlib.h>

#include "reel/core/io/file.h"

namespace reel::internal {
namespace {

constexpr unsigned kChunkBytes = 1 << 16;

class Lines {
 public:
  explicit Lines(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) fail_errno(path, "cannot read");
  }

  bool at_end() const { return at_end_; }

  // Valid until the next call.
  std::string_view next() {
    std::size_t end = text_.find('\n', start_);
    while (end == std::string::npos && !at_end_ && text_.size() - start_ <= kLongestLine) {
      read_more();
      end = text_.find('\n');
    }
    const std::string_view line = std::string_view(text_).substr(start_, end - start_);
    if (line.size() > kLongestLine)
      fail(ErrorKind::kFile, "the line is longer than ", kLongestLine, " bytes");
    start_ = end + 1;
    return line;
  }

 private:
  // zlib reports a truncation only with the last bytes that it could give. It is raised once those
  // have been used, and so against the line that was cut.
  void read_more() {
    text_.erase(0, std::exchange(start_, 0));
    int count = 0;
    if (status_ == Z_OK) {
      const std::size_t kept = text_.size();
      text_.resize(kept + kChunkBytes);
      count = std::max(gzread(file_.get(), &text_[kept], kChunkBytes), 0);
      gzerror(file_.get(), &status_);
      if (status_ == Z_ERRNO)
        fail(ErrorKind::kFile, "cannot read: ", std::generic_category().message(errno));
      text_.resize(kept + count);
    }
    at_end_ = count == 0;
    if (at_end_ && status_ != Z_OK) {
      fail(ErrorKind::kFile, "the gzip data is ", status_ == Z_BUF_ERROR ? "truncated" : "corrupt");
    }
  }

  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
  int status_ = Z_OK;
  std::string text_;
  std::size_t start_ = 0;
  bool at_end_ = false;
};

}  // namespace

void for_each_line(const std::filesystem::path& path,
                   absl::FunctionRef<void(std::string_view)> visit) {
  Lines lines(path);
  for (std::int64_t number = 1; !lines.at_end(); ++number) {
    const auto place = [&] { return to_text(path.string(), ':', number); };
    with_context(place, [&] {
      const std::string_view line =
          absl::StripTrailingAsciiWhitespace(absl::StripPrefix(lines.next(), "\xEF\xBB\xBF"));
      if (!line.empty()) visit(line);
    });
  }
}

}  // namespace reel::internal
