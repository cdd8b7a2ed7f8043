#include "reel/training/data/table.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "reel/core/fail.h"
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
    fail(ErrorKind::kFile, source_, number, ": expected ", names_.size(), " cells, but there are ",
         cells.size());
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

std::size_t Table::at(std::string_view column) const {
  if (const std::optional<std::size_t> found = find(column)) return *found;
  fail(ErrorKind::kFile, title(), ": there is no column ", in_quotes(column),
       "; give a number from 1 to ", names_.size(),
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

double Table::number(std::int64_t row, std::size_t column, std::string_view advice) const {
  const std::optional<double> value = try_number(row, column);
  if (value && std::isfinite(static_cast<float>(*value))) return *value;
  fail(ErrorKind::kFile, place(row, column), ": ", in_quotes(cell(row, column)), " is not a ",
       value ? "finite number that f32 can hold" : "number", advice);
}

std::string Table::title() const {
  std::string_view text = source_;
  for (const std::string_view end : {":", ", row "}) absl::ConsumeSuffix(&text, end);
  return text == "row " ? "the table" : std::string(text);
}

std::string Table::label(std::size_t column) const {
  const std::string& name = names_.at(column);
  return "column " + (name == to_text(column + 1) ? name : in_quotes(name));
}

std::string Table::place(std::int64_t row, std::size_t column) const {
  return to_text(source_, lines_.at(row), ": ", label(column));
}

Table read_table(const std::filesystem::path& path, const TableOptions& options) {
  InputFile file(path);
  return read_table_from(file, options);
}

bool is_database(const std::filesystem::path& path) {
  // Looking into a pipe would use its bytes up.
  return std::filesystem::is_regular_file(path) && InputFile(path).format() == FileFormat::kSqlite;
}

}  // namespace data

data::Table internal::read_table_from(InputFile& file, const data::TableOptions& options) {
  const FileFormat format = file.format();
  if (format != FileFormat::kText && format != FileFormat::kSqlite)
    file.refuse_format("text or an SQLite database");
  data::Table table =
      format == FileFormat::kText ? read_csv(file, options) : Database(file).read(options.table);
  if (table.rows() == 0) fail(ErrorKind::kFile, table.title(), ": it has no rows of data");
  table.missing_markers = options.missing_markers;
  return table;
}

}  // namespace reel
