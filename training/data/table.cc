#include "reel/training/data/table.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "reel/core/io/file.h"
#include "reel/core/ops/conversion.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/table_readers.h"

namespace reel {
namespace data {

using namespace internal;

Table::Table(const std::vector<std::string>& names, std::string source)
    : source_(std::move(source)) {
  absl::flat_hash_map<std::string, int> uses;
  for (const std::string& given : names) {
    const std::string stem = given.empty() ? to_text(names_.size() + 1) : given;
    std::string name = stem;
    while (uses.contains(name)) name = to_text(stem, '.', ++uses[stem]);
    uses.emplace(name, 0);
    names_.push_back(name);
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
  lines_.push_back(number);
}

std::optional<std::size_t> Table::find(std::string_view column) const {
  const auto is_alike = [&](const std::string& name) {
    return absl::EqualsIgnoreCase(name, column);
  };
  auto found = std::ranges::find(names_, column);
  if (found == names_.end() && std::ranges::count_if(names_, is_alike) == 1)
    found = std::ranges::find_if(names_, is_alike);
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
  return is_missing_marker(text) || std::ranges::count(missing_markers, text) > 0;
}

std::optional<double> Table::try_number(std::int64_t row, std::size_t column) const {
  return parse_number(cell(row, column), decimal_mark);
}

double Table::number(std::int64_t row, std::size_t column) const {
  return number_at(*this, row, column, "");
}

Tensor Table::numbers(std::string_view column, DType dtype) const {
  if (!is_floating(dtype))
    fail(ErrorKind::kDTypeMismatch, "Table::numbers: gives floating-point numbers, not ", dtype);
  const std::size_t position = position_of(column);
  std::vector<double> values(rows(), std::nan(""));
  for (std::int64_t row = 0; row < rows(); ++row) {
    if (!is_missing(row, position)) values[row] = number(row, position);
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

struct internal::TableAccess {
  static std::size_t filled_columns(const data::Table& table) { return table.filled_columns_; }
  static std::string_view source(const data::Table& table) { return table.source_; }
};

std::size_t internal::filled_columns(const data::Table& table) {
  return TableAccess::filled_columns(table);
}

double internal::number_at(const data::Table& table, std::int64_t row, std::size_t column,
                           std::string_view advice) {
  const std::optional<double> value = table.try_number(row, column);
  if (value && std::isfinite(static_cast<float>(*value))) return *value;
  fail_file(table.place(row, column), in_quotes(table.cell(row, column)), " is not a ",
            value ? "finite number that f32 can hold" : "number", advice);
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

data::Table internal::read_hinted_table(const std::filesystem::path& path,
                                        const data::TableOptions& options,
                                        const TableHints& hints) {
  InputFile file(path);
  return read_table_from(file, options, hints);
}

data::Table internal::read_table_from(InputFile& file, const data::TableOptions& options,
                                      const TableHints& hints) {
  const FileFormat format = file.format();
  if (format != FileFormat::kText && format != FileFormat::kSqlite)
    file.refuse_format("text or an SQLite database");
  data::Table table = format == FileFormat::kText ? read_csv(file, options, hints)
                                                  : Database(file).read(options.table);
  if (table.rows() == 0) fail_file(title_of(table), "it has no rows of data");
  table.missing_markers = options.missing_markers;
  return table;
}

}  // namespace reel
