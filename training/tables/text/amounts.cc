#include "reel/training/tables/text/amounts.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

constexpr std::size_t kLongestAmount = 100;
constexpr std::size_t kLongestUnit = 12;

// The currency signs outside Unicode's block for them, and then currencies in letters. Other
// letters before a number make a code of it, as in "V25" or "Room 12".
constexpr std::string_view kCurrencySigns = " $ ¢ £ ¤ ¥ ֏ ؋ ৳ ฿ ៛ ﷼ ＄ ￠ ￡ ￥ ￦ 円 元 원 ";
constexpr std::string_view kCurrencyNames =
    " AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY"
    " KES KRW MXN MYR NGN NOK NZD PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR"
    " Fr. Kč RM Rp Rs Rs. S/ kr kr. zł ";

using Words = absl::flat_hash_set<std::string_view>;

Words words_of(std::string_view list) { return absl::StrSplit(list, ' ', absl::SkipEmpty()); }

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value) || std::isnan(value) ||
      absl::StrContainsIgnoreCase(text, 'x'))
    return std::nullopt;
  return value;
}

// Digits, with any thousands marks in their places: in threes, or as in India, 12,34,567.
std::optional<double> parse_grouped(std::string_view text, char decimal_mark) {
  const std::size_t mark = text.find(decimal_mark);
  const std::vector<std::string_view> groups =
      absl::StrSplit(text.substr(0, mark), absl::ByAnyChar(decimal_mark == '.' ? ", '" : ". '"));
  std::string digits(groups[0]);
  const bool is_indian = groups.size() > 2 && groups[1].size() == 2 && text[digits.size()] == ',';
  const std::size_t width = is_indian ? 2 : 3;
  if (groups.size() > 1 && (!is_digits(digits) || digits.size() > width || digits[0] == '0'))
    return std::nullopt;
  for (std::size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != (i + 1 < groups.size() ? width : 3) || !is_digits(groups[i]))
      return std::nullopt;
    digits += groups[i];
  }
  if (mark != std::string_view::npos) (digits += '.') += text.substr(mark + 1);
  return parse_plain(digits);
}

// Takes a sign off `text`, which may be brackets or a minus at its end. True if it is negative.
bool take_sign(std::string_view& text) {
  const auto take = [&](std::string_view before, std::string_view after) {
    if (text.size() <= before.size() + after.size() || !text.starts_with(before) ||
        !text.ends_with(after))
      return false;
    text = absl::StripAsciiWhitespace(absl::StripSuffix(absl::StripPrefix(text, before), after));
    return true;
  };
  return !take("+", "") && (take("(", ")") || take("-", "") || take("", "-"));
}

// Takes a currency off the start of `text`, if it has one.
std::string_view take_currency(std::string_view& text) {
  // The second search leaves the mark of "$.50" to the number.
  for (const char* starts : {"0123456789+-(", "0123456789+-(.,"}) {
    const std::size_t start = std::min(text.find_first_of(starts), text.size());
    const std::string_view currency = absl::StripAsciiWhitespace(text.substr(0, start));
    if (!is_currency(currency)) continue;
    text.remove_prefix(start);
    return currency;
  }
  return "";
}

// How much of `text` is digits, and the marks and the exponent among them.
std::size_t number_length(std::string_view text) {
  const auto has_digit = [&](std::size_t i) {
    return i < text.size() && absl::ascii_isdigit(text[i]);
  };
  std::size_t end = 0;
  for (; end < text.size(); ++end) {
    const bool is_exponent = end > 0 && absl::ascii_tolower(text[end]) == 'e';
    if (is_exponent && has_digit(end + 2) && absl::StrContains("+-", text[end + 1])) {
      ++end;
    } else if (!has_digit(end) && !absl::StrContains(".,", text[end]) &&
               !((is_exponent || absl::StrContains(" '", text[end])) && has_digit(end + 1))) {
      break;
    }
  }
  return end;
}

bool is_unit(std::string_view text) {
  if (text.size() > 1 && absl::StrContains("23", text.back()) &&
      absl::StrContains("mt^", text[text.size() - 2]))
    text.remove_suffix(1);  // As in m2 or ft3.
  return text.size() <= kLongestUnit && std::ranges::all_of(text, [](char c) {
           return absl::ascii_isalpha(c) || !absl::ascii_isascii(c) ||
                  absl::StrContains("%$/.^\"' ", c);
         });
}

std::string_view singular(std::string_view unit) {
  const bool is_plural =
      unit.size() > 2 && unit.back() == 's' && absl::ascii_isalpha(unit[unit.size() - 2]);
  return unit.substr(0, unit.size() - (is_plural ? 1 : 0));
}

}  // namespace

bool is_currency(std::string_view unit) {
  static const Words& signs = *new Words(words_of(kCurrencySigns));
  static const Words& names = *new Words(words_of(kCurrencyNames));
  // Up to three capitals may name the country, as in US$.
  const std::size_t capitals = std::ranges::find_if_not(unit, absl::ascii_isupper) - unit.begin();
  const std::string_view sign = unit.substr(capitals <= 3 ? capitals : 0);
  const bool is_in_block = sign.size() == 3 && sign >= "\u20A0" && sign <= "\u20CF";
  return is_in_block || signs.contains(sign) || names.contains(unit);
}

std::optional<Amount> parse_amount(std::string_view cell, char decimal_mark) {
  if (cell.size() > kLongestAmount) return std::nullopt;
  if (decimal_mark == '.' || !absl::StrContains(cell, '.')) {
    if (const std::optional<double> value = parse_plain(cell)) return Amount{*value};
  }
  if (std::ranges::none_of(cell, absl::ascii_isdigit)) return std::nullopt;
  // Most codes end here, before any copy is made of them.
  const std::string_view letters(cell.begin(), std::ranges::find_if_not(cell, absl::ascii_isalpha));
  if (!letters.empty() && absl::ascii_isdigit(cell[letters.size()]) && !is_currency(letters))
    return std::nullopt;

  const std::string plain = absl::StrReplaceAll(
      cell, {{"\u2212", "-"}, {"\u00A0", " "}, {"\u2009", " "}, {"\u202F", " "}, {"\u2019", "'"}});
  std::string_view text = plain;
  bool is_negative = take_sign(text);
  const std::string_view currency = take_currency(text);
  if (!currency.empty() && !is_negative) is_negative = take_sign(text);
  const std::size_t length = number_length(text);
  const std::string_view unit = absl::StripAsciiWhitespace(text.substr(length));
  if (length == 0 || !is_unit(unit)) return std::nullopt;
  const std::optional<double> value = parse_grouped(text.substr(0, length), decimal_mark);
  if (!value) return std::nullopt;
  return Amount{
      (is_negative ? -*value : *value) / (unit == "%" ? 100 : 1),
      absl::StrCat(currency, currency.empty() || unit.empty() ? "" : " ", singular(unit))};
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  const std::optional<Amount> amount = parse_amount(cell, decimal_mark);
  if (amount && (amount->unit.empty() || amount->unit == "%" || is_currency(amount->unit)))
    return amount->value;
  return std::nullopt;
}

bool equals_any_number(std::string_view cell, char decimal_mark,
                       std::span<const std::string> markers) {
  if (markers.empty() || has_leading_zero(cell)) return false;
  const std::optional<Amount> amount = parse_amount(cell, decimal_mark);
  return amount && std::ranges::any_of(markers, [&](const std::string& marker) {
           return !has_leading_zero(marker) && parse_plain(marker) == amount->value;
         });
}

}  // namespace reel::internal
