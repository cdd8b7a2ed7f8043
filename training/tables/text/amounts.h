#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Numbers as programs, spreadsheets and people write them.
namespace reel::internal {

struct Amount {
  double value = 0;  // It may be infinite. A percent sign has divided it by 100.
  std::string unit;  // Such as "%", "€" or "kg", in the singular. It is empty for a bare number.
};

// Reads a number that may have thousands marks, a currency before it, and any unit after it.
std::optional<Amount> parse_amount(std::string_view cell, char decimal_mark);

// Whether `unit` is a currency's sign, or a common currency's code or abbreviation.
bool is_currency(std::string_view unit);

// The value of an amount whose unit, if it has one, is a currency or a percent sign.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

inline char other_mark(char decimal_mark) { return decimal_mark == '.' ? ',' : '.'; }

inline bool is_any_number(std::string_view cell) {
  return parse_number(cell, '.') || parse_number(cell, ',');
}

// Whether `cell` is the same number as one of `markers`, which are written with a decimal point.
bool equals_any_number(std::string_view cell, char decimal_mark,
                       std::span<const std::string> markers);

}  // namespace reel::internal
