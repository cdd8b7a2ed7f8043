#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "reel/training/tables/table.h"

// Dates and times of day. Each is in UTC, unless it gives its own offset.
namespace reel::internal {

inline constexpr std::array kDateOrders = {data::DateOrder::kDayFirst, data::DateOrder::kMonthFirst,
                                           data::DateOrder::kYearFirst};
// What the command and the encoding's file call each of `kDateOrders`.
inline constexpr std::array kDateOrderNames = {"dmy", "mdy", "ymd"};

// The seconds since midnight of a time such as 14:30, 14:30:05.5Z or 2:30 PM.
std::optional<double> parse_time(std::string_view cell);

// The ways to read a date, which may have a time after it, as days since 1970.
struct DateReadings {
  explicit DateReadings(std::string_view cell);

  bool is_date() const { return days[0] || days[1] || days[2]; }
  // The reading in `order`. With no order, it is the one reading that there is, if there is one.
  std::optional<double> in(std::optional<data::DateOrder> order) const;

  std::array<std::optional<double>, kDateOrders.size()> days;  // By order.
  // Whether the order is taken to end with the year unless the user says otherwise, as in 15/03/21.
  bool presumes_year_last = false;
  // Whether its year is two digits that would put it decades ahead.
  bool lacks_century = false;
};

// Whether `cell` is an amount, a date or a time.
bool is_quantity(std::string_view cell);

// As 2024-03-01 14:30:00, and as 14:30:00.
std::string date_text(double days);
std::string time_text(double seconds);

}  // namespace reel::internal
