#include "reel/training/data/line_reader.h"

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <zlib.h>

#include "reel/core/io/file.h"

namespace reel::internal {
namespace {

constexpr unsigned kChunkBytes = 1 << 16;

// Appends what comes next, and returns whether there was any.
bool read_more(gzFile file, std::string& text) {
  const std::size_t kept = text.size();
  text.resize(kept + kChunkBytes);
  const int count = gzread(file, &text[kept], kChunkBytes);
  text.resize(kept + std::max(count, 0));
  if (count > 0) return true;
  int code = Z_OK;
  gzerror(file, &code);
  if (code == Z_ERRNO)
    fail(ErrorKind::kFile, "cannot read: ", std::generic_category().message(errno));
  if (code == Z_BUF_ERROR) fail(ErrorKind::kFile, "the gzip data is truncated");
  if (code != Z_OK) fail(ErrorKind::kFile, "the gzip data is corrupt");
  return false;
}

}  // namespace

void for_each_line(const std::filesystem::path& path,
                   absl::FunctionRef<void(std::string_view)> visit) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) fail_errno(path, "cannot read");
  std::string text;
  std::size_t start = 0;
  bool more = true;
  for (std::int64_t number = 1; more; ++number) {
    with_context([&] { return to_text(path.string(), ':', number); },
                 [&] {
                   std::size_t end = text.find('\n', start);
                   while (end == std::string::npos && more && text.size() - start <= kLongestLine) {
                     text.erase(0, std::exchange(start, 0));
                     more = read_more(file.get(), text);
                     end = text.find('\n');
                   }
                   std::string_view line = std::string_view(text).substr(start, end - start);
                   if (line.size() > kLongestLine)
                     fail(ErrorKind::kFile, "the line is longer than ", kLongestLine, " bytes");
                   start = end + 1;
                   line =
                       absl::StripTrailingAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
                   if (!line.empty()) visit(line);
                 });
  }
}

}  // namespace reel::internal
