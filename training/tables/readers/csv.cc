// Delimited text as a Table.

#include <algorithm>
#include <deque>
#include <limits>
#include <optional>

#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/decimal_mark.h"
#include "reel/training/tables/readers/csv_layout.h"
#include "reel/training/tables/readers/footers.h"
#include "reel/training/tables/table_readers.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/line_reader.h"

namespace reel::internal {
namespace {

// How much of the file its layout is worked out from.
constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kSampleBytes = 4 * kLongestLine;

// A line on which no cell has any text.
struct EmptyLine {
  std::int64_t number;
  bool is_blank;  // Whether it has no separator and no quotes either.
};

// The records of a file. Empty lines are set aside, since the layout decides what they are.
class RecordReader {
 public:
  RecordReader(InputFile& file, const data::TableOptions& options, const TableHints& hints)
      : path_(file.path()), lines_(file), dialect_{.quotes = options.quotes != false} {
    std::size_t bytes = 0;
    for (std::size_t filled = 0; filled < kSampleRows && bytes < kSampleBytes;) {
      const std::optional<std::string_view> line = lines_.next();
      if (!line) break;
      bytes += sample_.emplace_back(*line).size() + sizeof(std::string);
      filled += line->empty() ? 0 : 1;
    }
    std::optional<char> separator = options.separator;
    if (!sample_.empty() && sample_[0].size() == 5 &&
        absl::StartsWithIgnoreCase(sample_[0], "sep=")) {
      separator = separator.value_or(sample_[0].back());  // A line that Excel reads and writes.
      used_ = 1;
    }
    const auto find = [&] { return find_separator(sample_, dialect_.quotes, hints); };
    dialect_.separator = separator ? *separator : in_file(path_, find);
  }

  bool is_in_sample() const { return used_ < sample_.size(); }
  char separator() const { return dialect_.separator; }

  // The next record that has any text.
  std::optional<CsvRecord> next() {
    CsvRecord record;
    const auto place = [&] { return to_text(path_.string(), ':', record.line); };
    while (const std::optional<std::string_view> line =
               is_in_sample() ? sample_[used_] : lines_.next()) {
      ++used_;
      if (!record.is_in_quotes) record = {.line = static_cast<std::int64_t>(used_)};
      if (!with_context(place, [&] { return record.add_line(*line, dialect_); })) continue;
      if (record.filled() > 0) return record;
      empty_lines.push_back({record.line, record.cells.size() == 1 && !record.quoted[0]});
    }
    if (record.is_in_quotes)
      refuse(place(), ": column ", record.cells.size(), ": a quote is never closed", kQuoteAdvice);
    return std::nullopt;
  }

  std::deque<EmptyLine> empty_lines;

 private:
  std::filesystem::path path_;
  LineReader lines_;
  CsvDialect dialect_;
  std::vector<std::string> sample_;
  std::size_t used_ = 0;
};

class CsvReader {
 public:
  CsvReader(InputFile& file, const data::TableOptions& options, const TableHints& hints)
      : path_(file.path().string()),
        options_(options),
        hints_(hints),
        reader_(file, options, hints) {
    while (sample_.empty() || reader_.is_in_sample()) {
      std::optional<CsvRecord> record = reader_.next();
      if (!record) break;
      sample_.push_back(*std::move(record));
    }
    if (sample_.empty()) fail_file(path_, "the file is empty");
    if (sample_[0].cells[0].starts_with("{\""))
      fail_file(path_, "expected a table, but it holds JSON");
    layout_ = in_file(path_, [&] { return find_layout(sample_, options, hints); });
  }

  data::Table read() {
    data::Table table = start_table();
    while (std::optional<CsvRecord> record = next()) {
      add_empty_lines(table, record->line);
      add(table, *record);
    }
    if (suspects_ > 0 && 2 * suspects_ >= records_with_quotes_) refuse_quote(first_suspect_);
    // Editors leave blank lines at the end, even where one would be a record.
    std::int64_t last_blanks = 0;
    for (auto& lines = reader_.empty_lines; !lines.empty() && lines.back().is_blank; ++last_blanks)
      lines.pop_back();
    add_empty_lines(table, std::numeric_limits<std::int64_t>::max());

    table.decimal_mark = options_.decimal_mark
                             ? *options_.decimal_mark
                             : find_decimal_mark(table, reader_.separator(), hints_.training);
    settle_footers(table);
    const auto note = [&](std::int64_t count, const char* action, const char* what) {
      if (count > 0) table.notices.push_back(to_text(path_, ": ", action, ' ', count, ' ', what));
    };
    note(empty_rows_, hints_.keeps_every_record ? "kept" : "skipped", "rows of empty cells");
    note(repeated_headers_, "skipped", "repeats of the header");
    if (layout_.columns == 1) note(last_blanks, "skipped", "blank lines at its end");
    return table;
  }

 private:
  std::optional<CsvRecord> next() {
    std::optional<CsvRecord> record =
        used_ < sample_.size() ? std::move(sample_[used_++]) : reader_.next();
    if (record && !options_.quotes) check_quotes(*record);
    return record;
  }

  // Prose has commas, so lines as wide as rows are suspect only where few other cells are quoted.
  void check_quotes(const CsvRecord& record) {
    if (std::ranges::count(record.quoted, true) == 0) return;
    ++records_with_quotes_;
    const auto likeness = record.likeness_to_rows(reader_.separator(), layout_.columns);
    if (likeness == CsvRecord::Likeness::kInNumbers) refuse_quote(record);
    if (likeness == CsvRecord::Likeness::kInWidth && suspects_++ == 0) first_suspect_ = record;
  }

  [[noreturn]] void refuse_quote(const CsvRecord& record) const {
    refuse(path_, ':', record.line, ": a quote here runs on to line ",
           record.line + std::ssize(record.lines) - 1,
           ", over what look like whole rows; say whether quotes enclose cells in this file "
           "(--quotes or --no-quotes)");
  }

  // Reads the titles and the header.
  data::Table start_table() {
    const std::int64_t first_line = sample_[layout_.titles].line;
    header_.resize(layout_.columns);
    for (std::size_t i = 0; i < layout_.titles + (layout_.has_header ? 1 : 0); ++i) {
      CsvRecord record = next().value_or(CsvRecord());
      if (i < layout_.titles) continue;
      if (!layout_.fits(record)) refuse(misfit_text(record));
      header_ = std::move(record.cells);
      header_.resize(layout_.columns);
    }
    if (layout_.titles > 0 || layout_.has_header)
      std::erase_if(reader_.empty_lines, [&](EmptyLine line) { return line.number < first_line; });
    data::Table table = empty_table(header_, path_ + ':', options_);
    if (layout_.titles > 0) {
      table.notices.push_back(
          to_text(path_, ": skipped what stands above line ", first_line, " as a title"));
    }
    return table;
  }

  std::string misfit_text(const CsvRecord& record) const {
    return to_text(path_, ':', record.line, ": expected ", layout_.filled_columns,
                   " cells, as most rows have, but there are ", record.cells.size());
  }

  void add(data::Table& table, CsvRecord& record) {
    // A record of another width is a fault, unless it turns out to be a footer.
    if (!layout_.fits(record) && !misfit_) misfit_.emplace(table.rows(), misfit_text(record));
    if (misfit_ && table.rows() >= misfit_->first + kMostFooterRows) refuse(misfit_->second);
    record.cells.resize(layout_.columns);
    // Files that were joined end to end repeat their header.
    if (layout_.has_header && layout_.filled_columns > 1 && record.cells == header_ &&
        !is_any_number(header_[layout_.filled_columns - 1])) {
      ++repeated_headers_;
      return;
    }
    table.add_row(record.cells, record.line);
    for (std::size_t i = 0; i < std::min(layout_.columns, record.quoted.size()); ++i)
      TableAccess::set_quoted(table, table.rows() - 1, i, record.quoted[i]);
  }

  // Takes the empty lines above `line`. A blank one is a record only in a table of one column.
  void add_empty_lines(data::Table& table, std::int64_t line) {
    for (auto& lines = reader_.empty_lines; !lines.empty() && lines.front().number < line;
         lines.pop_front()) {
      if (lines.front().is_blank && layout_.columns > 1) continue;
      ++empty_rows_;
      if (hints_.keeps_every_record)
        table.add_row(std::vector<std::string>(layout_.columns), lines.front().number);
    }
  }

  void settle_footers(data::Table& table) const {
    const std::int64_t footers = count_footers(table);
    const std::int64_t body = table.rows() - footers;
    if (misfit_ && (misfit_->first < body || hints_.keeps_every_record)) refuse(misfit_->second);
    for (std::int64_t row = body; row < table.rows(); ++row) {
      table.notices.push_back(
          to_text(path_, ':', TableAccess::line(table, row),
                  hints_.keeps_every_record ? ": kept a row that looks like" : ": skipped",
                  " a footer, which holds the sums or means of its columns, or no data"));
    }
    if (!hints_.keeps_every_record) TableAccess::keep_rows(table, body);
  }

  std::string path_;
  const data::TableOptions& options_;
  const TableHints& hints_;
  RecordReader reader_;
  std::vector<CsvRecord> sample_;
  std::size_t used_ = 0;
  CsvLayout layout_;
  std::vector<std::string> header_;
  // The first row of another width than the table's, and the error for it.
  std::optional<std::pair<std::int64_t, std::string>> misfit_;
  std::int64_t records_with_quotes_ = 0;
  std::int64_t suspects_ = 0;  // Those of them whose lines are each as wide as a row.
  CsvRecord first_suspect_;
  std::int64_t empty_rows_ = 0;
  std::int64_t repeated_headers_ = 0;
};

}  // namespace

data::Table read_csv(InputFile& file, const data::TableOptions& options, const TableHints& hints) {
  return CsvReader(file, options, hints).read();
}

}  // namespace reel::internal
