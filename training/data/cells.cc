#include "reel/training/data/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "reel/core/io/file.h"
#include "reel/core/io/json.h"

namespace reel::internal {
namespace {

constexpr std::size_t kLongestNumber = 100;
constexpr std::size_t kLongestQuote = 60;
constexpr std::size_t kMostListed = 12;

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value) || std::isnan(value) ||
      absl::StrContainsIgnoreCase(text, 'x'))
    return std::nullopt;
  return value;
}

// The digits before the decimal mark without their thousands marks, if those are in their places.
std::optional<std::string> ungrouped(std::string_view whole, char decimal_mark) {
  const std::vector<std::string_view> groups =
      absl::StrSplit(whole, absl::ByAnyChar(decimal_mark == '.' ? ", '" : ". '"));
  std::string digits(groups[0]);
  if (groups.size() > 1 && (!is_digits(digits) || digits.size() > 3 || digits[0] == '0'))
    return std::nullopt;
  for (std::size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != 3 || !is_digits(groups[i])) return std::nullopt;
    digits += groups[i];
  }
  return digits;
}

std::optional<double> parse_formatted(std::string_view cell, char decimal_mark) {
  const std::string plain = absl::StrReplaceAll(
      cell,
      {{"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}, {"€", "$"}, {"£", "$"}, {"¥", "$"}});
  std::string_view text = plain;
  const auto strip = [&](std::string_view before, std::string_view after) {
    if (text.size() <= before.size() + after.size() || !text.starts_with(before) ||
        !text.ends_with(after))
      return false;
    text = absl::StripAsciiWhitespace(absl::StripSuffix(absl::StripPrefix(text, before), after));
    return true;
  };
  bool is_negative = strip("(", ")") || strip("-", "") || strip("", "-");
  const bool is_money = strip("$", "") || strip("", "$");
  if (is_money && !is_negative) is_negative = strip("-", "");
  const double divisor = !is_money && strip("", "%") ? 100 : 1;
  if (!is_negative) strip("+", "");

  const std::size_t mark = text.find(decimal_mark);
  std::optional<std::string> digits = ungrouped(text.substr(0, mark), decimal_mark);
  if (!digits || digits->starts_with('-') || digits->starts_with('+')) return std::nullopt;
  if (mark != std::string_view::npos) (*digits += '.') += text.substr(mark + 1);
  const std::optional<double> value = parse_plain(*digits);
  return value ? std::optional((is_negative ? -*value : *value) / divisor) : value;
}

}  // namespace

void check_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c != 0 && absl::ascii_isascii(c); })) return;
  try {
    json_string(text);
    if (!absl::StrContains(text, '\0')) return;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what follows names the cause.
  }
  refuse("it is not UTF-8 text; save it as UTF-8");
}

void trim(std::string& cell) {
  std::string_view text = absl::StripAsciiWhitespace(cell);
  while (absl::ConsumePrefix(&text, "\u00A0") || absl::ConsumeSuffix(&text, "\u00A0"))
    text = absl::StripAsciiWhitespace(text);
  if (text.size() < cell.size()) cell = std::string(text);
}

bool is_missing_marker(std::string_view cell) {
  const auto is = [&](std::string_view marker) { return absl::EqualsIgnoreCase(cell, marker); };
  // Not "Na", which is sodium.
  return cell.empty() || cell == "?" || cell == "NA" || is("N/A") || is("NaN") || is("null") ||
         is("#N/A");
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (cell.size() > kLongestNumber) return std::nullopt;
  if (decimal_mark == '.' || !absl::StrContains(cell, '.')) {
    if (const std::optional<double> value = parse_plain(cell)) return value;
  }
  if (std::ranges::none_of(cell, absl::ascii_isdigit) || absl::ascii_isalpha(cell[0]))
    return std::nullopt;
  return parse_formatted(cell, decimal_mark);
}

std::string number_text(double number) {
  // Whole numbers are written out, since a key of 100000 must not become 1e+05.
  const bool is_whole = number == std::trunc(number) && std::abs(number) < 1e19;
  std::array<char, 32> text{};
  char* const last = text.data() + text.size();
  return {text.data(), is_whole
                           ? std::to_chars(text.data(), last, number, std::chars_format::fixed).ptr
                           : std::to_chars(text.data(), last, number).ptr};
}

std::string_view as_category(std::string_view cell) {
  const std::size_t point = cell.find('.');
  const bool is_whole = point != std::string_view::npos && point + 1 < cell.size() &&
                        cell.find_first_not_of('0', point + 1) == std::string_view::npos &&
                        is_digits(absl::StripPrefix(cell.substr(0, point), "-"));
  return is_whole ? cell.substr(0, point) : cell;
}

std::string in_quotes(std::string_view text) {
  return json_text(text.substr(0, kLongestQuote)) + (text.size() > kLongestQuote ? "..." : "");
}

std::string list_in_quotes(const std::vector<std::string>& texts) {
  std::string list;
  for (std::size_t i = 0; i < std::min(texts.size(), kMostListed); ++i)
    list += (i > 0 ? ", " : "") + in_quotes(texts[i]);
  return texts.size() > kMostListed ? to_text(list, " and ", texts.size() - kMostListed, " more")
                                    : list;
}

}  // namespace reel::internal
