#include "reel/training/tables/readers/footers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "reel/training/tables/dates.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"

namespace reel::internal {
namespace {

using data::Table;

// A row can be the mean of fewer rows than this, or the sum of fewer terms, by chance.
constexpr std::int64_t kFewestToAverage = 10;
constexpr std::int64_t kFewestToAdd = 3;

// How far a number may be from what it was rounded from.
double rounding_of(std::string_view cell, const Amount& amount, char decimal_mark) {
  const std::size_t mark = cell.rfind(decimal_mark);
  std::string_view rest = mark == std::string_view::npos ? "" : cell.substr(mark + 1);
  const std::size_t decimals = std::ranges::find_if_not(rest, absl::ascii_isdigit) - rest.begin();
  rest.remove_prefix(decimals);
  const bool has_exponent = amount.unit.empty() && absl::StartsWithIgnoreCase(rest, "e");
  const double scale = has_exponent ? std::abs(amount.value) : (amount.unit == "%" ? 0.01 : 1);
  return 0.5 * scale * std::pow(10, -static_cast<double>(decimals));
}

// The numbers of one column, above a row that may be a footer.
struct Totals {
  Totals(const Table& table, std::size_t column, std::int64_t rows) : values(rows, std::nan("")) {
    for (std::int64_t row = 0; row < rows; ++row) {
      if (table.is_missing(row, column)) continue;
      const std::string_view cell = table.cell(row, column);
      const std::optional<Amount> amount = parse_amount(cell, table.decimal_mark);
      words += amount ? 0 : 1;
      if (!amount) continue;
      values[row] = amount->value;
      sum += amount->value;
      largest = std::max(largest, std::abs(amount->value));
      ++count;
      terms += amount->value != 0 ? 1 : 0;
      if (count <= kFewestToAverage)
        rounding = std::min(rounding, rounding_of(cell, *amount, table.decimal_mark));
    }
  }

  // A spreadsheet adds up the values behind the cells, which it shows rounded.
  double slack() const {
    const double drift = std::min(2 * rounding * std::sqrt(count), 0.01 * std::abs(sum));
    return drift + 1e-6 * std::abs(sum);
  }

  std::vector<double> values;
  double sum = 0;
  double largest = 0;
  double rounding = 0.5;
  std::int64_t count = 0;
  std::int64_t terms = 0;  // The numbers that are not 0.
  std::int64_t words = 0;
};

// Judges one row by the first `body` rows of the table.
class Candidate {
 public:
  Candidate(const Table& table, std::int64_t row, std::int64_t body)
      : table_(table), row_(row), body_(body) {
    for (std::size_t column = 0; column < filled_columns(table); ++column) {
      if (table.is_missing(row, column)) continue;
      const bool is_amount = has_amount(column);
      if (is_amount && has_index_header(table, column)) continue;
      (is_amount ? numbers_ : words_).push_back(column);
    }
  }

  bool is_footer() const { return numbers_.empty() ? has_no_data() : sums_up(); }

 private:
  // A count such as "(300 rows)" is words, unless the column has that unit.
  bool has_amount(std::size_t column) const {
    const auto amount = parse_amount(table_.cell(row_, column), table_.decimal_mark);
    if (!amount) return false;
    if (is_any_number(table_.cell(row_, column)) || table_.is_missing(body_ - 1, column))
      return true;
    const auto above = parse_amount(table_.cell(body_ - 1, column), table_.decimal_mark);
    return above && (above->unit == amount->unit || above->value == 0);
  }

  bool has_new_words_alone() const {
    return std::ranges::all_of(words_, [&](std::size_t column) {
      for (std::int64_t row = 0; row < body_; ++row) {
        if (table_.cell(row, column) == table_.cell(row_, column)) return false;
      }
      return true;
    });
  }

  // Such as "Source: the census", with nothing beside it.
  bool has_no_data() const {
    const auto is_data = [&](std::size_t column) {
      const std::string_view cell = table_.cell(row_, column);
      return parse_time(cell) || DateReadings(cell).is_date();
    };
    return !words_.empty() && 2 * words_.size() <= filled_columns(table_) &&
           std::ranges::none_of(words_, is_data) && has_new_words_alone();
  }

  bool sums_up() const {
    const bool has_label = numbers_.size() < filled_columns(table_);
    std::vector<std::int64_t> alike(body_);  // The rows that would pass for it.
    std::iota(alike.begin(), alike.end(), 0);
    bool all_match = true;
    bool has_sum = false;
    bool has_fraction = false;
    for (const std::size_t column : numbers_) {
      const std::string_view cell = table_.cell(row_, column);
      const Amount amount = parse_amount(cell, table_.decimal_mark).value_or(Amount());
      if (!all_match && !is_far_out(column, amount.value)) continue;
      const Totals totals(table_, column, body_);
      if (totals.count <= totals.words) continue;
      const double shown = rounding_of(cell, amount, table_.decimal_mark);
      // Rounded to a whole number, a mean is often an ordinary value.
      const double rounding = shown < 0.5 || has_label ? shown : 0;
      const double miss = std::abs(amount.value - totals.sum);
      const bool is_sum = miss <= rounding + (shown < 0.5 || has_label ? totals.slack() : 0);
      // One such sum settles it, whatever formulas the other cells hold.
      if (is_sum && totals.terms >= kFewestToAverage && std::abs(amount.value) > 2 * totals.largest)
        return true;
      const double count = totals.count;
      all_match &= is_sum ||
                   std::abs(amount.value - totals.sum / count) <= rounding + totals.slack() / count;
      has_sum |= is_sum && totals.terms >= kFewestToAdd;
      has_fraction |= shown < 0.5;
      std::erase_if(alike, [&](std::int64_t row) {
        return !(std::abs(totals.values[row] - amount.value) <= shown);
      });
    }
    return all_match && (has_sum || body_ >= kFewestToAverage) &&
           std::ssize(alike) <= (has_fraction ? body_ / 100 : 0) && has_new_words_alone();
  }

  // Whether `value` is far larger than the cells just above it, and so worth adding them all for.
  bool is_far_out(std::size_t column, double value) const {
    for (std::int64_t row = std::max<std::int64_t>(body_ - 20, 0); row < body_; ++row) {
      const std::optional<Amount> above =
          parse_amount(table_.cell(row, column), table_.decimal_mark);
      if (above && !table_.is_missing(row, column) && 2 * std::abs(above->value) >= std::abs(value))
        return false;
    }
    return true;
  }

  const Table& table_;
  std::int64_t row_;
  std::int64_t body_;
  std::vector<std::size_t> numbers_;  // The columns in which it has an amount.
  std::vector<std::size_t> words_;    // The columns in which it has anything else.
};

}  // namespace

std::int64_t count_footers(const Table& table) {
  for (std::int64_t count = std::min(kMostFooterRows, table.rows() - 1); count > 0; --count) {
    const std::int64_t body = table.rows() - count;
    std::int64_t row = table.rows();
    while (row > body && Candidate(table, row - 1, body).is_footer()) --row;
    if (row == body) return count;
  }
  return 0;
}

}  // namespace reel::internal
