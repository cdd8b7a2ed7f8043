#include "reel/training/data/line_reader.h"

#include <string>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "reel/core/io/file.h"
#include "reel/training/data/gzip_file.h"

namespace reel::internal {

void for_each_line(const std::filesystem::path& path,
                   absl::FunctionRef<void(std::string_view)> visit) {
  GzipFile file(path);
  std::string text;
  std::size_t start = 0;
  bool more = true;
  const auto next_line = [&] {
    std::size_t end = text.find('\n', start);
    while (end == std::string::npos && more && text.size() - start <= kLongestLine) {
      text.erase(0, std::exchange(start, 0));
      more = file.read_more(text);
      end = text.find('\n');
    }
    const std::string_view line = std::string_view(text).substr(start, end - start);
    if (line.size() > kLongestLine)
      fail(ErrorKind::kFile, "the line is longer than ", kLongestLine, " bytes");
    start = end + 1;
    return absl::StripTrailingAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
  };
  for (std::int64_t number = 1; more; ++number) {
    const auto place = [&] { return to_text(path.string(), ':', number); };
    with_context(place, [&] {
      if (const std::string_view line = next_line(); !line.empty()) visit(line);
    });
  }
}

}  // namespace reel::internal
