// Delimited text as a Table.

#include <algorithm>
#include <array>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "reel/core/io/file.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/csv_layout.h"
#include "reel/training/data/line_reader.h"
#include "reel/training/data/table_readers.h"

namespace reel::internal {
namespace {

// How much of the file its layout is worked out from.
constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kSampleBytes = 4 * kLongestLine;

// The records of a file that are not blank.
class RecordReader {
 public:
  RecordReader(InputFile& file, std::optional<char> separator) : path_(file.path()), lines_(file) {
    std::size_t bytes = 0;
    for (std::size_t filled = 0; filled < kSampleRows && bytes < kSampleBytes;) {
      const std::optional<std::string_view> line = lines_.next();
      if (!line) break;
      bytes += sample_.emplace_back(*line).size() + sizeof(std::string);
      filled += line->empty() ? 0 : 1;
    }
    if (!sample_.empty() && sample_[0].size() == 5 &&
        absl::StartsWithIgnoreCase(sample_[0], "sep=")) {
      separator = separator.value_or(sample_[0].back());  // A line that Excel reads and writes.
      sample_[0].clear();
    }
    separator_ = separator ? *separator : in_file(path_, [&] { return find_separator(sample_); });
  }

  bool is_in_sample() const { return used_ < sample_.size(); }
  char separator() const { return separator_; }
  // So far, those that had separators or quotes and nothing else.
  std::int64_t empty_rows() const { return empty_rows_; }

  std::optional<CsvRecord> next() {
    CsvRecord record;
    const auto place = [&] { return to_text(path_.string(), ':', record.line); };
    while (const std::optional<std::string_view> line =
               is_in_sample() ? sample_[used_] : lines_.next()) {
      ++used_;
      if (!record.is_in_quotes) record = {.line = static_cast<std::int64_t>(used_)};
      if (!with_context(place, [&] { return record.add_line(*line, separator_); })) continue;
      if (record.filled() > 0) return record;
      if (!absl::StripAsciiWhitespace(*line).empty()) ++empty_rows_;
    }
    if (record.is_in_quotes)
      refuse(place(), ": column ", record.cells.size(), ": a quote is never closed");
    return std::nullopt;
  }

 private:
  std::filesystem::path path_;
  LineReader lines_;
  std::vector<std::string> sample_;
  std::size_t used_ = 0;
  char separator_;
  std::int64_t empty_rows_ = 0;
};

// A spreadsheet's last row, whose first cell is a word that no row above has.
bool is_totals(const CsvRecord& record, const data::Table& table) {
  constexpr std::array kWords = {"total", "totals", "grand total", "sum", "average"};
  const std::string word = absl::AsciiStrToLower(absl::StripSuffix(record.cells[0], ":"));
  if (std::ranges::count(kWords, word) == 0) return false;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    if (table.cell(row, 0) == record.cells[0]) return false;
  }
  return table.rows() > 0;
}

}  // namespace

data::Table read_csv(InputFile& file, const data::TableOptions& options, const TableHints& hints) {
  const std::string path = file.path().string();
  RecordReader reader(file, options.separator);
  std::vector<CsvRecord> sample;
  while (sample.empty() || reader.is_in_sample()) {
    std::optional<CsvRecord> record = reader.next();
    if (!record) break;
    sample.push_back(*std::move(record));
  }
  if (sample.empty()) fail_file(path, "the file is empty");
  if (sample[0].cells[0].starts_with("{\"")) fail_file(path, "expected a table, but it holds JSON");
  const CsvLayout layout = in_file(path, [&] { return find_layout(sample, options, hints); });

  std::size_t used = layout.titles;
  const auto next = [&] {
    std::optional<CsvRecord> record = used < sample.size() ? sample[used++] : reader.next();
    if (!record) return record;
    if (!layout.fits(*record)) {
      refuse(path, ':', record->line, ": expected ", layout.filled_columns,
             " cells, as most rows have, but there are ", record->cells.size());
    }
    record->cells.resize(layout.columns);
    return record;
  };
  std::vector<std::string> names(layout.columns);
  std::optional<CsvRecord> record = next();
  if (record && layout.has_header) {
    names = record->cells;
    record = next();
  }
  data::Table table(names, path + ':');
  if (layout.titles > 0) {
    table.notices.push_back(to_text(path, ": skipped what stands above line ",
                                    sample[layout.titles].line, " as a title"));
  }
  while (record) {
    std::optional<CsvRecord> following = next();
    if (!following && is_totals(*record, table)) {
      table.notices.push_back(to_text(path, ':', record->line, ": skipped a row of totals"));
    } else if (record->cells != names || is_any_number(names.back())) {
      // Files that were joined end to end repeat their header, which is left out.
      table.add_row(record->cells, record->line);
    }
    record = std::move(following);
  }
  if (reader.empty_rows() > 0)
    table.notices.push_back(
        to_text(path, ": skipped ", reader.empty_rows(), " rows of empty cells"));
  table.decimal_mark = options.decimal_mark
                           ? *options.decimal_mark
                           : find_decimal_mark(table, reader.separator(), hints.decimal_mark);
  return table;
}

}  // namespace reel::internal
