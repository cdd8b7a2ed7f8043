#include "reel/training/tables/table.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"
#include "reel/core/ops/conversion.h"
#include "reel/training/tables/column_summary.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/quantities.h"
#include "reel/training/tables/table_readers.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel {
namespace {

using namespace internal;

// A quoted marker that is all letters, such as "NA", is a code in a column of text. Every other one
// is missing, as it would be without its quotes, since some programs quote every cell.
void settle_quoted_markers(data::Table& table, std::size_t column) {
  std::vector<std::int64_t> markers;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    if (TableAccess::is_quoted(table, row, column) && is_missing_marker(table.cell(row, column)))
      markers.push_back(row);
  }
  std::int64_t lead = 0;  // How many more words there are than quantities.
  for (std::int64_t row = 0; row < table.rows() && !markers.empty(); ++row) {
    const std::string_view cell = table.cell(row, column);
    if (!is_missing_marker(cell)) lead += is_quantity(cell) ? -1 : 1;
  }
  for (const std::int64_t row : markers) {
    const std::string_view cell = table.cell(row, column);
    const bool is_word = !cell.empty() && std::ranges::all_of(cell, absl::ascii_isalpha);
    TableAccess::set_quoted(table, row, column, lead > 0 && is_word);
  }
}

}  // namespace

namespace data {

Table::Table(const std::vector<std::string>& names, std::string source)
    : source_(std::move(source)) {
  absl::flat_hash_map<std::string, int> uses;
  for (const std::string& given : names) {
    const std::string stem = given.empty() ? to_text(names_.size() + 1) : given;
    std::string name = stem;
    while (uses.contains(name)) name = to_text(stem, '.', ++uses[stem]);
    uses.emplace(name, 0);
    names_.push_back(name);
    unnamed_.push_back(given.empty());
    if (!given.empty()) filled_columns_ = names_.size();
  }
  has_names_ = filled_columns_ > 0;
}

void Table::add_row(const std::vector<std::string>& cells, std::optional<std::int64_t> line) {
  const std::int64_t number = line.value_or(rows() + 1);
  if (cells.size() != names_.size()) {
    refuse(source_, number, ": expected ", names_.size(), " cells, but there are ", cells.size());
  }
  for (std::size_t i = 0; i < cells.size(); ++i) {
    starts_.push_back((text_ += cells[i]).size());
    if (!cells[i].empty()) filled_columns_ = std::max(filled_columns_, i + 1);
  }
  quoted_.resize(quoted_.size() + cells.size());
  lines_.push_back(number);
}

std::optional<std::size_t> Table::find(std::string_view column) const {
  const auto is_alike = [&](const std::string& name) {
    return absl::EqualsIgnoreCase(name, column);
  };
  auto found = std::ranges::find(names_, column);
  if (found == names_.end() && std::ranges::count_if(names_, is_alike) == 1)
    found = std::ranges::find_if(names_, is_alike);
  // In pandas' header ",0,1", the index has taken the name "1" from the column that had it.
  if (found != names_.end() && unnamed_[found - names_.begin()]) {
    const auto namesake = std::ranges::find(names_, *found + ".1");
    if (namesake != names_.end()) found = namesake;
  }
  if (found != names_.end()) return found - names_.begin();
  std::size_t number = 0;
  if (absl::SimpleAtoi(column, &number) && number >= 1 && number <= names_.size())
    return number - 1;
  return std::nullopt;
}

std::size_t Table::position_of(std::string_view column) const {
  if (const std::optional<std::size_t> found = find(column)) return *found;
  fail_file(title_of(*this), "there is no column ", in_quotes(column), "; give a number from 1 to ",
            names_.size(),
            has_names_ ? ", or one of " + list_in_quotes(names_)
                       : ", or say that the first row is a header (--header)");
}

std::string_view Table::cell(std::int64_t row, std::size_t column) const {
  if (row < 0 || row >= rows() || column >= names_.size()) {
    fail(ErrorKind::kIndex, "Table: there is no cell (", row, ", ", column, ") among ", rows(),
         " rows of ", names_.size());
  }
  const std::size_t i = row * names_.size() + column;
  return std::string_view(text_).substr(starts_[i], starts_[i + 1] - starts_[i]);
}

bool Table::is_missing(std::int64_t row, std::size_t column) const {
  const std::string_view text = cell(row, column);
  if (text.empty() || std::ranges::count(missing_markers, text) > 0) return true;
  if (is_missing_marker(text))
    return default_missing && !TableAccess::is_quoted(*this, row, column);
  return equals_any_number(text, decimal_mark, missing_markers);
}

std::optional<double> Table::try_number(std::int64_t row, std::size_t column) const {
  return parse_number(cell(row, column), decimal_mark);
}

double Table::number(std::int64_t row, std::size_t column) const {
  return quantity_at(*this, row, column, std::nullopt, "");
}

Tensor Table::numbers(std::string_view column, DType dtype) const {
  if (!is_floating(dtype))
    fail(ErrorKind::kDTypeMismatch, "Table::numbers: gives floating-point numbers, not ", dtype);
  const std::size_t position = position_of(column);
  const Notation notation = ColumnSummary(*this, position, all_rows(rows())).notation;
  std::vector<double> values(rows(), std::nan(""));
  for (std::int64_t row = 0; row < rows(); ++row) {
    if (!is_missing(row, position)) values[row] = quantity_at(*this, row, position, notation, "");
  }
  return cast(tensor(values, {rows()}, Device::cpu()), dtype).to(default_device());
}

std::string Table::place(std::int64_t row, std::size_t column) const {
  return to_text(source_, lines_.at(row), ": ", label_of(*this, column));
}

Table read_table(const std::filesystem::path& path, const TableOptions& options) {
  return read_hinted_table(path, options, {});
}

}  // namespace data

void internal::TableAccess::check_no_blobs(const data::Table& table, std::size_t column) {
  if (const auto blob = table.first_blobs_.find(column); blob != table.first_blobs_.end()) {
    fail_file(table.place(blob->second, column),
              "it holds a BLOB, which is neither text nor a number; leave the column out "
              "(--ignore), or convert it in a view");
  }
}

void internal::TableAccess::keep_rows(data::Table& table, std::int64_t count) {
  const std::size_t cells = count * table.names_.size();
  table.lines_.resize(count);
  table.quoted_.resize(cells);
  table.starts_.resize(cells + 1);
  table.text_.resize(table.starts_.back());
}

bool internal::has_index_header(const data::Table& table, std::size_t column) {
  return (column == 0 && TableAccess::is_unnamed(table, 0)) ||
         table.names()[column].starts_with("Unnamed: 0");
}

void internal::notify(const data::NoticeHandler& handler, const std::string& notice) {
  if (handler) return handler(notice);
  std::cerr << notice + '\n';
}

std::string internal::title_of(const data::Table& table) {
  std::string_view text = TableAccess::source(table);
  for (const std::string_view end : {":", ", row "}) absl::ConsumeSuffix(&text, end);
  return text == "row " ? "the table" : std::string(text);
}

std::string internal::label_of(const data::Table& table, std::size_t column) {
  const std::string& name = table.names().at(column);
  return "column " + (name == to_text(column + 1) ? name : in_quotes(name));
}

data::Table internal::empty_table(const std::vector<std::string>& names, std::string source,
                                  const data::TableOptions& options) {
  data::Table table(names, std::move(source));
  table.decimal_mark = options.decimal_mark.value_or('.');
  table.date_order = options.date_order;
  table.missing_markers = options.missing_markers;
  table.default_missing = options.default_missing;
  return table;
}

data::Table internal::read_hinted_table(const std::filesystem::path& path,
                                        const data::TableOptions& options,
                                        const TableHints& hints) {
  return within_memory(path, [&] {
    InputFile file(path, options.encoding);
    return read_table_from(file, options, hints);
  });
}

data::Table internal::read_table_from(InputFile& file, const data::TableOptions& options,
                                      const TableHints& hints) {
  const FileFormat format = file.format();
  if (format != FileFormat::kText && format != FileFormat::kSqlite)
    file.refuse_format("text or an SQLite database");
  data::Table table =
      format == FileFormat::kText ? read_csv(file, options, hints) : Database(file).read(options);
  if (table.rows() == 0) fail_file(title_of(table), "it has no rows of data");
  for (std::size_t column = 0; column < table.names().size(); ++column)
    settle_quoted_markers(table, column);
  for (const std::string& notice : table.notices) notify(options.on_notice, notice);
  return table;
}

}  // namespace reel
