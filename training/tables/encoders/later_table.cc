// Reads a table for a model that was trained on another, and says how the two differ.

#include <cmath>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/column_reader.h"
#include "reel/training/tables/decimal_mark.h"
#include "reel/training/tables/encoding_steps.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"
#include "reel/training/tables/text/spelling.h"

namespace reel::internal {
namespace {

using data::ColumnEncoding;
using data::Table;

// A number so many deviations from the mean is likelier in another unit than an outlier.
constexpr double kFarDeviations = 1000;

// For a table whose own numbers show another decimal mark than training had.
void check_has_no_marks(const ColumnReader& reader, const Table& table) {
  if (!reader.column().notation) return;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, reader.place());
    if (cell.find_first_of(".,") == std::string_view::npos ||
        !parse_amount(cell, table.decimal_mark))
      continue;
    fail_file(table.place(row, reader.place()), in_quotes(cell),
              " is written with the decimal mark \"", table.decimal_mark, "\", and training had \"",
              other_mark(table.decimal_mark), "\"; say which this file has (--decimal)");
  }
}

}  // namespace

void note_surprises(const ColumnReader& reader, Table& table) {
  const ColumnEncoding& column = reader.column();
  const auto note = [&](const auto& is_surprise, const auto& describe) {
    std::int64_t first = 0;
    std::int64_t count = 0;
    for (std::int64_t row = 0; row < table.rows(); ++row) {
      if (is_surprise(row) && count++ == 0) first = row;
    }
    if (count == 0) return;
    table.notices.push_back(to_text(table.place(first, reader.place()), ": ",
                                    describe(table.cell(first, reader.place())), " (", count,
                                    " of ", table.rows(), " rows are like this)"));
  };
  note([&](std::int64_t row) { return column.missing_share == 0 && reader.is_missing(row); },
       [](std::string_view) { return "it is missing, which it never was in training"; });
  if (column.kind == ColumnEncoding::Kind::kCategorical) {
    note([&](std::int64_t row) { return !reader.is_missing(row) && !reader.category(row); },
         [&](std::string_view cell) {
           return to_text(in_quotes(cell),
                          " was rare or absent in training, so it counts as unknown",
                          spelling_hint(cell, column.categories));
         });
    return;
  }
  const auto is_far = [&](std::int64_t row) {
    return !reader.is_missing(row) && std::abs(reader.quantity(row) - column.scaling.mean) >
                                          kFarDeviations * column.scaling.deviation;
  };
  note(is_far, [](std::string_view cell) {
    return in_quotes(cell) + " is far from all that training saw";
  });
}

Table read_later_table(const data::TableEncoding& encoding, const std::filesystem::path& path,
                       const data::TableOptions& options, bool keeps_every_record) {
  Table table = read_hinted_table(
      path, options, {.training = &encoding, .keeps_every_record = keeps_every_record});
  const std::size_t told = table.notices.size();
  if (table.has_names() != encoding.has_names) {
    table.notices.push_back(to_text(path.string(), ": columns go by position, since ",
                                    table.has_names() ? "the training table" : "it",
                                    " has no header"));
  }
  const bool has_other_mark = !options.decimal_mark &&
                              table.decimal_mark != encoding.decimal_mark &&
                              !marks_in_training(encoding).empty();
  for (const ColumnReader& reader : input_readers(encoding, table)) {
    if (has_other_mark) check_has_no_marks(reader, table);
    note_surprises(reader, table);
  }
  for (std::size_t i = told; i < table.notices.size(); ++i)
    notify(options.on_notice, table.notices[i]);
  return table;
}

}  // namespace reel::internal

namespace reel::data {

Table read_table_like(const TableEncoding& encoding, const std::filesystem::path& path,
                      const TableOptions& options) {
  return internal::read_later_table(encoding, path, options, /*keeps_every_record=*/true);
}

}  // namespace reel::data
