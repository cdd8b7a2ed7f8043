#include "reel/training/tables/column_summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "reel/training/tables/dates.h"
#include "reel/training/tables/quantities.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using data::Notation;

// Numbers with more kinds of letters after them than this are text, such as addresses.
constexpr std::size_t kMostUnits = 3;

struct Tally {
  void add(const Tally& more) {
    cells += more.cells;
    distinct += more.distinct;
  }

  std::int64_t cells = 0;
  std::int64_t distinct = 0;
};

// How many cells each notation reads.
struct Census {
  // Returns the cell's amount, if it is one.
  std::optional<Amount> add(std::string_view cell, std::int64_t count, char decimal_mark) {
    const Tally tally{count, 1};
    std::optional<Amount> amount = parse_amount(cell, decimal_mark);
    if ((!amount || !amount->unit.empty()) && parse_time(cell)) {
      times.add(tally);
      return std::nullopt;
    }
    if (amount) {
      (amount->value == 0 && amount->unit.empty() ? zeros : units[amount->unit]).add(tally);
      has_point |= absl::StrContains(cell, '.');
      has_comma |= absl::StrContains(cell, ',');
    } else if (const DateReadings readings(cell); readings.is_date()) {
      dates.add(tally);
      for (std::size_t i = 0; i < kDateOrders.size(); ++i) {
        const bool is_presumed_wrong = readings.presumes_year_last && i + 1 == kDateOrders.size();
        orders[i] += readings.days[i] && !is_presumed_wrong ? count : 0;
      }
    } else if (parse_amount(cell, other_mark(decimal_mark))) {
      other_marks += count;
    }
    return amount;
  }

  Tally numbers_in(std::string_view column_unit) const {
    Tally tally = zeros;
    for (const auto& [unit, more] : units) {
      if (suits_unit(unit, column_unit)) tally.add(more);
    }
    return tally;
  }

  std::string commonest_unit() const {
    std::string best;
    std::int64_t most = 0;
    for (const auto& [unit, tally] : units) {
      const auto bare = units.find("");
      const bool takes_bare = !unit.empty() && bare != units.end() && suits_unit("", unit);
      const std::int64_t cells = tally.cells + (takes_bare ? bare->second.cells : 0);
      if (cells > most) best = unit;
      most = std::max(most, cells);
    }
    return best;
  }

  // The order that reads more dates than any other does, if there is one.
  std::optional<data::DateOrder> date_order() const {
    const auto best = std::ranges::max_element(orders);
    if (std::ranges::count(orders, *best) > 1) return std::nullopt;
    return kDateOrders[best - orders.begin()];
  }

  // Whether what follows the numbers makes codes of them, as in seats 12A and 14C.
  bool has_suffixes(bool is_whole) const {
    std::size_t others = 0;
    bool are_capitals = is_whole;
    for (const auto& [unit, tally] : units) {
      if (unit.empty()) continue;
      others += is_currency(unit) ? 0 : 1;
      are_capitals &= unit.size() == 1 && absl::ascii_isupper(unit[0]);
    }
    return others > kMostUnits || are_capitals;
  }

  std::map<std::string, Tally> units;
  Tally zeros;  // With no unit, which suits any.
  Tally times;
  Tally dates;
  std::array<std::int64_t, kDateOrders.size()> orders = {};
  std::int64_t other_marks = 0;
  bool has_point = false;
  bool has_comma = false;
};

}  // namespace

CellCounts count_cells(const data::Table& table, std::size_t column, RowNumbers rows,
                       bool by_value) {
  CellCounts counts;
  for (const std::int64_t row : rows) {
    const std::string_view cell = table.cell(row, column);
    if (!table.is_missing(row, column)) ++counts[by_value ? without_zero_fraction(cell) : cell];
  }
  return counts;
}

ColumnSummary::ColumnSummary(const data::Table& table, std::size_t column, RowNumbers rows) {
  const CellCounts counts = count_cells(table, column, rows, /*by_value=*/false);
  Census census;
  std::int64_t amounts = 0;
  std::int64_t respelt = 0;  // Such as "3.0" beside "3".
  for (const auto& [cell, count] : counts) {
    present += count;
    const std::optional<Amount> amount = census.add(cell, count, table.decimal_mark);
    if (!amount) continue;
    amounts += count;
    const std::string_view plain = without_zero_fraction(cell);
    respelt += plain != cell && counts.contains(plain) ? 1 : 0;
    has_leading_zeros |= has_leading_zero(cell);
    is_whole &= amount->value == std::trunc(amount->value);
    least = std::min(least, amount->value);
    most = std::max(most, amount->value);
  }

  notation.unit = census.commonest_unit();
  notation.marks = std::string(census.has_point ? "." : "") + (census.has_comma ? "," : "");
  Tally read = census.numbers_in(notation.unit);
  if (std::max(census.dates.cells, census.times.cells) > read.cells) {
    const bool is_date = census.dates.cells >= census.times.cells;
    notation = {is_date ? Notation::Kind::kDate : Notation::Kind::kTime};
    notation.date_order = table.date_order ? table.date_order : census.date_order();
    if (!is_date) notation.date_order.reset();
    read = is_date ? census.dates : census.times;
  } else {
    near_misses = census.other_marks + (census.has_suffixes(is_whole) ? 0 : amounts - read.cells);
  }
  words = present - read.cells;
  distinct_words = std::ssize(counts) - read.distinct;
  distinct = std::ssize(counts) - (words == 0 ? respelt : 0);
}

bool ColumnSummary::has_quantities() const {
  if (words == 0) return true;
  if (distinct > kFewValues && 20 * (words - near_misses) <= present) return true;
  // "unknown" among measurements, but not "5+" among a few grades.
  const bool marks_gaps =
      distinct_words <= (2 * words < present ? 10 : 2) && distinct - distinct_words > kFewValues;
  return marks_gaps || (2 * words < present && (words == 1 || 20 * words <= present));
}

}  // namespace reel::internal
