#include "reel/training/data/csv_record.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "reel/core/io/file.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/line_reader.h"
#include "reel/training/data/table.h"
#include "reel/training/data/table_details.h"

namespace reel::internal {
namespace {

// Moves text into `cell` up to a closing quote, and returns whether there is one.
bool read_quoted(std::string_view& text, std::string& cell) {
  while (true) {
    const std::size_t quote = text.find('"');
    cell += text.substr(0, quote);
    if (quote == std::string_view::npos) return false;
    text.remove_prefix(quote + 1);
    if (!absl::ConsumePrefix(&text, "\"")) return true;
    cell += '"';
  }
}

}  // namespace

bool CsvRecord::add_line(std::string_view text, char separator) {
  if (bytes += text.size() + 1; bytes > kLongestLine + 1)
    refuse("a quote is not closed within ", kLongestLine, " bytes");
  const std::string_view blanks = separator == '\t' ? " " : " \t";
  const std::string_view ends = separator == ' ' ? blanks : std::string_view(&separator, 1);
  if (separator == ' ') text = absl::StripTrailingAsciiWhitespace(text);
  while (true) {
    const bool is_continued = is_in_quotes;
    if (is_continued) {
      cells.back() += '\n';
    } else {
      if (cells.size() == kMaxColumns) refuse("there are more than ", kMaxColumns, " columns");
      cells.emplace_back();
      text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    }
    const std::string_view from_start = text;
    std::string& cell = cells.back();
    is_in_quotes = (is_continued || absl::ConsumePrefix(&text, "\"")) && !read_quoted(text, cell);
    if (is_in_quotes) return false;

    const std::size_t end = std::min(text.find_first_of(ends), text.size());
    // Text outside quotes makes any quotes part of the cell, as in `"Big" Jim`.
    if (!absl::StripAsciiWhitespace(text.substr(0, end)).empty()) {
      if (is_continued)
        refuse("column ", cells.size(), ": a quote opens and is not closed properly");
      cell = from_start.substr(0, from_start.size() - text.size() + end);
    }
    trim(cell);
    if (end == text.size()) return true;
    text.remove_prefix(end + 1);
  }
}

std::size_t CsvRecord::filled() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

}  // namespace reel::internal
