#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the text of a cell means.
namespace reel::internal {

// Throws kFile unless it is UTF-8 with no zero byte.
void check_utf8(std::string_view text);

// Removes the spaces at both ends, no-break ones included.
void trim(std::string& cell);

// Empty, NA, N/A, NaN, ?, null or #N/A.
bool is_missing_marker(std::string_view cell);

// A number as programs and spreadsheets write one, with this decimal mark. It may have thousands
// marks, a currency sign, or a percent sign, which divides it by 100. It may be infinite.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

inline bool is_any_number(std::string_view cell) {
  return parse_number(cell, '.') || parse_number(cell, ',');
}

// The shortest text that reads back as `number`.
std::string number_text(double number);

// A cell as a category or a label. "3.0" is "3", as it is once a program has saved it again.
std::string_view as_category(std::string_view cell);

// For messages: in quotes, with control characters escaped, and cut short if it is long.
std::string in_quotes(std::string_view text);
// The first few, likewise.
std::string list_in_quotes(const std::vector<std::string>& texts);

}  // namespace reel::internal
