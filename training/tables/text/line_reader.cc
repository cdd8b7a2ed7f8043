#include "reel/training/tables/text/line_reader.h"

#include <algorithm>
#include <utility>

#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {

std::string LineReader::place() const { return to_text(file_.path().string(), ':', number_); }

std::optional<std::string_view> LineReader::next() {
  ++number_;
  return with_context([&] { return place(); }, [&] { return cut_line(); });
}

std::optional<std::string_view> LineReader::cut_line() {
  std::string& text = file_.buffer();
  const auto find_end = [&] {
    const auto is_ending = [](char c) { return c == '\n' || c == '\r'; };
    return static_cast<std::size_t>(std::find_if(text.begin() + start_, text.end(), is_ending) -
                                    text.begin());
  };
  // A CR that ends the buffer may be half of a CRLF.
  const auto is_whole = [&](std::size_t end) {
    return end + (text[end] == '\r' ? 1 : 0) < text.size();
  };
  std::size_t end = find_end();
  while (!is_whole(end) && has_more_ && end - start_ <= kLongestLine) {
    text.erase(0, std::exchange(start_, 0));
    has_more_ = file_.read_more();
    end = find_end();
  }
  if (start_ == text.size()) return std::nullopt;
  const std::string_view line = std::string_view(text).substr(start_, end - start_);
  if (line.size() > kLongestLine) refuse("the line is longer than ", kLongestLine, " bytes");
  if (!is_utf8(line))
    refuse("it is not UTF-8 text; name its encoding, such as cp1252 or utf-16 (--encoding)");
  start_ = std::min(end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1), text.size());
  return absl::StripPrefix(line, "\xEF\xBB\xBF");
}

}  // namespace reel::internal
