#include "reel/training/tables/text/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "reel/core/base/fail.h"
#include "reel/core/base/files/json.h"

namespace reel::internal {
namespace {

constexpr std::size_t kLongestQuote = 60;
constexpr std::size_t kMostListed = 12;

}  // namespace

bool is_utf8(std::string_view text) {
  if (absl::StrContains(text, '\0')) return false;
  try {
    if (!std::ranges::all_of(text, absl::ascii_isascii)) json_string(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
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

std::string number_text(double number) {
  // Whole numbers are written out, since a key of 100000 must not become 1e+05.
  const bool is_whole = number == std::trunc(number) && std::abs(number) < 1e19;
  std::array<char, 32> text{};
  char* const last = text.data() + text.size();
  return {text.data(), is_whole
                           ? std::to_chars(text.data(), last, number, std::chars_format::fixed).ptr
                           : std::to_chars(text.data(), last, number).ptr};
}

std::string_view without_zero_fraction(std::string_view cell) {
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
