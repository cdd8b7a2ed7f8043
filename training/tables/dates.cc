#include "reel/training/tables/dates.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using data::DateOrder;
using Parts = std::vector<std::string_view>;

constexpr std::size_t kLongestDate = 60;
constexpr double kSecondsInDay = 86'400;
// A year of two digits is read as 1969 to 2068. From 2050 on, it is likelier a century earlier.
constexpr double kDaysTo2050 = 29'220;

std::optional<double> seconds_of(std::string_view format, std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(format, text, &time, nullptr)) return std::nullopt;
  return absl::ToDoubleSeconds(time - absl::UnixEpoch());
}

bool is_word(std::string_view part) { return std::ranges::all_of(part, absl::ascii_isalpha); }

// The format of a date's parts once hyphens join them. It is empty if they cannot be a date.
std::string format_of(const Parts& parts, DateOrder order) {
  const auto month = [&](std::size_t i) { return is_word(parts[i]) ? "%b" : "%m"; };
  if (parts.size() == 2) {
    return parts[0].size() == 4 && !is_word(parts[0]) ? absl::StrCat("%E4Y-", month(1))
                                                      : absl::StrCat(month(0), "-%E4Y");
  }
  if (parts[0].size() == 4 && !is_word(parts[0])) return absl::StrCat("%E4Y-", month(1), "-%d");
  if (parts[2].size() != 2 && parts[2].size() != 4) return "";
  const char* year = parts[2].size() == 4 ? "%E4Y" : "%y";
  if (is_word(parts[0])) return absl::StrCat("%b-%d-", year);
  if (is_word(parts[1])) return absl::StrCat("%d-%b-", year);
  if (order == DateOrder::kYearFirst) return parts[0].size() == 2 ? "%y-%m-%d" : "";
  return absl::StrCat(order == DateOrder::kDayFirst ? "%d-%m-" : "%m-%d-", year);
}

// Whether numbers alone are punctuated as a date, and not as a version, a fraction or a range.
bool has_date_marks(std::string_view text, const Parts& parts) {
  const std::string_view joints = text.substr(parts[0].size());
  if (parts.size() == 2) return text.size() == 7 && absl::StrContains("-/", joints[0]);
  const bool is_full = text.size() >= 8 && (joints[0] != '.' || parts[1].size() == 2 ||
                                            parts[0].size() == 4 || parts[2].size() == 4);
  return std::ranges::count(text, joints[0]) == 2 &&
         (joints[0] == '.' ? is_full : absl::StrContains("-/", joints[0]));
}

}  // namespace

std::optional<double> parse_time(std::string_view cell) {
  if (cell.empty() || cell.size() > kLongestDate || !absl::ascii_isdigit(cell[0]))
    return std::nullopt;
  const bool has_half =
      absl::EndsWithIgnoreCase(cell, "am") || absl::EndsWithIgnoreCase(cell, "pm");
  const std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return has_half ? seconds_of("%I %p", cell) : std::nullopt;
  // Minutes have two digits, which tells a time from a score such as 3:1.
  if (colon + 2 >= cell.size() || !is_digits(cell.substr(colon + 1, 2))) return std::nullopt;
  // Windows and Apple's systems put a no-break space before AM and PM.
  const std::string text = absl::StrReplaceAll(
      cell, {{"\u00A0", " "}, {"\u202F", " "}, {" UTC", ""}, {" GMT", ""}, {",", "."}});
  const char* minutes = text[colon + 3] == ':' ? ":%M:%E*S" : ":%M";
  if (has_half) return seconds_of(absl::StrCat("%I", minutes, " %p"), text);
  const bool has_offset = text.find_first_of("+-Zz") != std::string::npos;
  return seconds_of(absl::StrCat("%H", minutes, has_offset ? " %Ez" : ""), text);
}

DateReadings::DateReadings(std::string_view cell) {
  if (cell.size() > kLongestDate || std::ranges::count_if(cell, absl::ascii_isdigit) < 3) return;
  if (std::ranges::all_of(cell, absl::ascii_isalnum)) return;  // It has no separators.
  double seconds = 0;
  if (const std::size_t colon = cell.find(':'); colon != std::string_view::npos) {
    const std::size_t gap = cell.find_last_of(" T", colon);
    if (gap == std::string_view::npos) return;
    const std::optional<double> time = parse_time(cell.substr(gap + 1));
    if (!time) return;
    seconds = *time;
    cell = cell.substr(0, gap);
  }
  const std::string plain = absl::StrReplaceAll(cell, {{"年", "-"}, {"月", "-"}, {"日", ""}});
  const std::string_view text = absl::StripAsciiWhitespace(plain);
  Parts parts = absl::StrSplit(text, absl::ByAnyChar("-/., "), absl::SkipEmpty());
  if (parts.size() == 4 && seconds_of("%a", parts[0]) && is_word(parts[0]))
    parts.erase(parts.begin());
  if (parts.size() < 2 || parts.size() > 3) return;
  const bool has_words = std::ranges::any_of(parts, is_word);
  if (!has_words && !has_date_marks(text, parts)) return;

  const std::string joined = absl::StrJoin(parts, "-");
  std::string format;
  std::optional<double> day;
  for (const DateOrder order : kDateOrders) {
    if (const std::string next = format_of(parts, order); next != format) {
      format = next;
      day.reset();
      if (format.empty()) continue;
      if (const std::optional<double> midnight = seconds_of(format, joined))
        day = (*midnight + seconds) / kSecondsInDay;
    }
    if (day) days[static_cast<int>(order)] = day;
  }
  const bool has_short_year =
      parts.size() == 3 && parts[2].size() == 2 && (parts[0].size() != 4 || is_word(parts[0]));
  presumes_year_last = has_short_year && !has_words && !absl::StrContains(text, '-');
  lacks_century = has_short_year && std::max(days[0], days[1]) >= kDaysTo2050;
}

std::optional<double> DateReadings::in(std::optional<DateOrder> order) const {
  if (order) return days[static_cast<int>(*order)];
  std::optional<double> only;
  for (std::size_t i = 0; i < days.size() - (presumes_year_last ? 1 : 0); ++i) {
    if (only && days[i] && days[i] != only) return std::nullopt;
    if (days[i]) only = days[i];
  }
  return only;
}

bool is_quantity(std::string_view cell) {
  return parse_amount(cell, '.') || parse_amount(cell, ',') || parse_time(cell) ||
         DateReadings(cell).is_date();
}

std::string date_text(double days) {
  const absl::Time time = absl::UnixEpoch() + absl::Seconds(std::round(days * kSecondsInDay));
  return absl::FormatTime("%E4Y-%m-%d %H:%M:%S", time, absl::UTCTimeZone());
}

std::string time_text(double seconds) {
  const absl::Duration time =
      absl::Seconds(std::clamp(std::round(seconds), 0.0, kSecondsInDay - 1));
  return absl::FormatTime("%H:%M:%S", absl::UnixEpoch() + time, absl::UTCTimeZone());
}

}  // namespace reel::internal
