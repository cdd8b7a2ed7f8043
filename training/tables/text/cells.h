#pragma once

#include <string>
#include <string_view>
#include <vector>

// The text of a cell.
namespace reel::internal {

// Whether `text` is UTF-8 with no zero byte.
bool is_utf8(std::string_view text);

// Removes the spaces at both ends, no-break ones included.
void trim(std::string& cell);

// Whether `text` is one or more digits and nothing else.
bool is_digits(std::string_view text);

// Whether `cell` is a code such as 007, whose zeros a number would lose.
inline bool has_leading_zero(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && is_digits(cell);
}

// Whether `cell` is empty or a default marker: NA, N/A, NaN, ?, null or #N/A.
bool is_missing_marker(std::string_view cell);

// The shortest text that reads back as `number`.
std::string number_text(double number);

// "3" for "3.0", which is what a program may make of a whole number when it saves it again.
std::string_view without_zero_fraction(std::string_view cell);

// For messages: in quotes, with control characters escaped, and cut short if it is long.
std::string in_quotes(std::string_view text);
// For messages: the first few texts, each `in_quotes`.
std::string list_in_quotes(const std::vector<std::string>& texts);

}  // namespace reel::internal
