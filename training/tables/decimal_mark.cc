#include "reel/training/tables/decimal_mark.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

// What the cells that have one mark in them say of it.
struct Votes {
  Votes(const data::Table& table, char mark) {
    for (std::int64_t row = 0; row < table.rows(); ++row) {
      for (std::size_t column = 0; column < table.names().size(); ++column) {
        const std::string_view cell = table.cell(row, column);
        if (!absl::StrContains(cell, mark)) continue;
        const bool marks_decimals = parse_amount(cell, mark).has_value();
        const bool marks_thousands = parse_amount(cell, other_mark(mark)).has_value();
        if (marks_decimals && marks_thousands && !doubt) doubt.emplace(row, column);
        if (marks_decimals && !marks_thousands) ++decimals;
        if (marks_thousands && !marks_decimals) ++thousands;
      }
    }
  }

  std::int64_t decimals = 0;
  std::int64_t thousands = 0;
  std::optional<std::pair<std::int64_t, std::size_t>> doubt;  // The first cell that allows both.
};

}  // namespace

std::string marks_in_training(const data::TableEncoding& training) {
  std::string marks;
  for (const char mark : {'.', ','}) {
    // An encoding without notations has a point by default, so only its comma says anything.
    const auto has_it = [&](const data::ColumnEncoding& column) {
      return column.notation ? absl::StrContains(column.notation->marks, mark)
                             : column.kind == data::ColumnEncoding::Kind::kNumeric &&
                                   training.decimal_mark == ',';
    };
    if (std::ranges::any_of(training.columns, has_it)) marks += mark;
  }
  return marks;
}

char find_decimal_mark(const data::Table& table, char separator,
                       const data::TableEncoding* training) {
  const std::string known_marks = training != nullptr ? marks_in_training(*training) : "";
  const char usual = known_marks.empty() ? '.' : training->decimal_mark;
  // Semicolons are the separator of the countries where a point marks thousands.
  const bool doubts_points = separator == ';' || usual == ',';
  const Votes commas(table, ',');
  if (commas.decimals == 0 && !commas.doubt && !doubts_points) return '.';
  const Votes points(table, '.');
  const std::int64_t for_comma = commas.decimals + (doubts_points ? points.thousands : 0);
  const std::int64_t for_point = points.decimals + commas.thousands;
  if (for_comma + for_point > 0) return for_comma > for_point ? ',' : '.';

  const auto ask = [&](const std::pair<std::int64_t, std::size_t>& doubt) {
    refuse(
        table.place(doubt.first, doubt.second), ": the mark in ",
        in_quotes(table.cell(doubt.first, doubt.second)),
        " could be for thousands or decimals; give the decimal mark (--decimal . or --decimal ,)");
  };
  if (commas.doubt && !absl::StrContains(known_marks, ',')) ask(*commas.doubt);
  // Commas between the cells speak against a decimal comma, whatever training had.
  const bool is_as_in_training =
      absl::StrContains(known_marks, '.') && (usual == '.' || separator != ',');
  if (points.doubt && doubts_points && !is_as_in_training) ask(*points.doubt);
  return usual;
}

}  // namespace reel::internal
