#include "reel/training/data/column_summary.h"

#include <algorithm>

#include "reel/training/data/cells.h"
#include "reel/training/data/table_details.h"

namespace reel::internal {

ColumnSummary::ColumnSummary(const data::Table& table, std::size_t column, RowNumbers rows) {
  for (const std::int64_t row : rows) {
    if (table.is_missing(row, column)) {
      ++missing;
    } else {
      ++counts[as_category(table.cell(row, column))];
    }
  }
  present = std::ssize(rows) - missing;
  for (const auto& [cell, count] : counts) {
    if (const std::optional<double> number = parse_number(cell, table.decimal_mark)) {
      is_whole = is_whole && *number == std::trunc(*number);
      least = std::min(least, *number);
      most = std::max(most, *number);
    } else {
      words += count;
      ++distinct_words;
    }
  }
}

bool ColumnSummary::is_numeric() const {
  if (words == 0) return true;
  // "unknown" among measurements, but not "5+" among a few grades.
  const bool marks_gaps =
      distinct_words <= (2 * words < present ? 10 : 2) && std::ssize(counts) - distinct_words > 20;
  return marks_gaps || (2 * words < present && (words == 1 || 20 * words <= present));
}

Moments moments_of(const data::Table& table, std::size_t column, RowNumbers rows,
                   std::string_view advice) {
  Moments moments;
  for (const std::int64_t row : rows) {
    if (!table.is_missing(row, column)) moments.add(number_at(table, row, column, advice));
  }
  return moments;
}

}  // namespace reel::internal
