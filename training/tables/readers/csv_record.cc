#include "reel/training/tables/readers/csv_record.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"
#include "reel/training/tables/text/line_reader.h"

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

bool CsvRecord::add_line(std::string_view text, CsvDialect dialect) {
  const std::string_view whole_line = text;
  if (is_in_quotes) lines.emplace_back(text);
  const char separator = dialect.separator;
  if (bytes += text.size() + 1; bytes > kLongestLine + 1)
    refuse("a quote is not closed within ", kLongestLine, " bytes", kQuoteAdvice);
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
      quoted.push_back(dialect.quotes && text.starts_with('"'));
    }
    const std::string_view from_start = text;
    std::string& cell = cells.back();
    if (quoted.back() && !is_continued) text.remove_prefix(1);
    is_in_quotes = quoted.back() && !read_quoted(text, cell);
    if (is_in_quotes) {
      if (lines.empty()) lines.emplace_back(whole_line);
      return false;
    }

    const std::size_t end = std::min(text.find_first_of(ends), text.size());
    // Text outside quotes makes any quotes part of the cell, as in `"Big" Jim`.
    if (!absl::StripAsciiWhitespace(text.substr(0, end)).empty()) {
      if (is_continued)
        refuse("column ", cells.size(), ": a quote opens and is not closed properly", kQuoteAdvice);
      cell = from_start.substr(0, from_start.size() - text.size() + end);
      quoted.back() = false;
    }
    trim(cell);
    if (end == text.size()) return true;
    text.remove_prefix(end + 1);
  }
}

CsvRecord::Likeness CsvRecord::likeness_to_rows(char separator, std::size_t columns) const {
  if (lines.empty() || columns == 1) return Likeness::kNone;
  const auto cells_of = [&](const std::string& text) -> std::vector<std::string_view> {
    if (separator == ' ') return absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    return absl::StrSplit(text, separator);
  };
  const std::vector<std::string_view> first = cells_of(lines[0]);
  if (first.size() != columns) return Likeness::kNone;
  std::size_t as_wide = 0;
  std::size_t with_numbers = 0;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const std::vector<std::string_view> next = cells_of(lines[i]);
    if (next.size() != columns) continue;
    ++as_wide;
    const auto is_no_pair = [](std::string_view a, std::string_view b) {
      return !is_any_number(a) || !is_any_number(b);
    };
    with_numbers += std::ranges::equal(first, next, is_no_pair) ? 0 : 1;
  }
  if (2 * with_numbers >= lines.size()) return Likeness::kInNumbers;
  return 2 * as_wide >= lines.size() ? Likeness::kInWidth : Likeness::kNone;
}

std::size_t CsvRecord::filled() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

}  // namespace reel::internal
