#include "reel/training/tables/column_reader.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/quantities.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using data::ColumnEncoding;
using data::Table;
using data::TableEncoding;
using Kind = ColumnEncoding::Kind;
using Places = std::vector<std::optional<std::size_t>>;

std::string resaved_form(std::string_view cell) {
  if (absl::EqualsIgnoreCase(cell, "true") || absl::EqualsIgnoreCase(cell, "false"))
    return absl::AsciiStrToLower(cell);
  return std::string(without_zero_fraction(cell));
}

// Where the table has each of the encoding's columns.
Places find_columns(const TableEncoding& encoding, const Table& table) {
  const std::size_t count = encoding.columns.size();
  Places places;
  if (encoding.has_names && table.has_names()) {
    absl::flat_hash_map<std::string, std::size_t> exact;
    absl::flat_hash_map<std::string, std::size_t> any_case;
    for (std::size_t i = 0; i < table.names().size(); ++i) {
      exact.emplace(table.names()[i], i);
      const auto is_own = [&](const ColumnEncoding& column) {
        return column.name == table.names()[i];
      };
      if (std::ranges::none_of(encoding.columns, is_own))
        any_case.emplace(absl::AsciiStrToLower(table.names()[i]), i);
    }
    for (const ColumnEncoding& column : encoding.columns) {
      places.emplace_back();
      if (const auto found = any_case.find(absl::AsciiStrToLower(column.name));
          found != any_case.end())
        places.back() = found->second;
      if (const auto found = exact.find(column.name); found != exact.end())
        places.back() = found->second;
    }
    return places;
  }
  const bool has_target = table.names().size() >= count;
  if (filled_columns(table) > count || table.names().size() + 1 < count) {
    fail_file(title_of(table), "it has ", filled_columns(table),
              " columns, and the training table had ", count,
              " with its target; without names in both, columns go by position");
  }
  std::size_t next = 0;
  for (const ColumnEncoding& column : encoding.columns)
    places.push_back(column.kind == Kind::kTarget && !has_target ? std::nullopt
                                                                 : std::optional(next++));
  return places;
}

}  // namespace

CategoryIndex::CategoryIndex(const std::vector<std::string>& categories) {
  std::set<std::size_t> widths;
  for (const std::string& category : categories) {
    if (is_digits(category)) widths.insert(category.size());
  }
  for (std::int32_t i = 0; i < std::ssize(categories); ++i) {
    const std::string& category = categories[i];
    exact_.emplace(category, i);
    resaved_.emplace(resaved_form(category), i);
    // Only among codes of one width is it sure that zeros were lost.
    if (widths.size() == 1 && has_leading_zero(category))
      resaved_.emplace(
          category.substr(std::min(category.find_first_not_of('0'), category.size() - 1)), i);
  }
}

std::optional<std::int32_t> CategoryIndex::find(std::string_view cell) const {
  if (const auto found = exact_.find(cell); found != exact_.end()) return found->second;
  const auto found = resaved_.find(resaved_form(cell));
  return found == resaved_.end() ? std::nullopt : std::optional(found->second);
}

ColumnReader::ColumnReader(const TableEncoding& encoding, const ColumnEncoding& column,
                           const Table& table, std::size_t place)
    : column_(column),
      table_(&table),
      place_(place),
      categories_(std::make_shared<CategoryIndex>(
          column.kind == Kind::kTarget ? encoding.target.labels : column.categories)),
      markers_(encoding.missing_markers),
      default_missing_(encoding.default_missing && table.default_missing) {
  TableAccess::check_no_blobs(table, place);
  markers_.insert(markers_.end(), table.missing_markers.begin(), table.missing_markers.end());
  for (std::int64_t row = 0; row < table.rows() && !quotes_codes_; ++row) {
    quotes_codes_ = TableAccess::is_quoted(table, row, place) &&
                    std::ranges::all_of(table.cell(row, place), absl::ascii_isalnum);
  }
}

bool ColumnReader::is_missing(std::int64_t row) const {
  const std::string_view cell = table_->cell(row, place_);
  if (cell.empty() || std::ranges::count(markers_, cell) > 0) return true;
  if (is_missing_marker(cell)) {
    const bool is_bare_among_quoted =
        quotes_codes_ && !TableAccess::is_quoted(*table_, row, place_);
    return default_missing_ && (!categories_->find(cell) || is_bare_among_quoted);
  }
  // An encoding of version 1, which has no notations, matched its markers as text.
  if (column_.kind == Kind::kNumeric && !column_.notation) return false;
  return equals_any_number(cell, table_->decimal_mark, markers_) && !categories_->find(cell);
}

std::optional<std::int32_t> ColumnReader::category(std::int64_t row) const {
  return categories_->find(is_missing(row) ? "" : table_->cell(row, place_));
}

double ColumnReader::quantity(std::int64_t row) const {
  return quantity_at(*table_, row, place_, column_.notation, kNumberAdvice);
}

std::vector<ColumnReader> input_readers(const TableEncoding& encoding, const Table& table) {
  const Places places = find_columns(encoding, table);
  std::vector<ColumnReader> readers;
  std::vector<std::string> absent;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ColumnEncoding& column = encoding.columns[i];
    if (column.inputs() == 0) continue;
    if (const std::optional<std::size_t> place = places[i]) {
      readers.emplace_back(encoding, column, table, *place);
    } else {
      absent.push_back(column.name);
    }
  }
  if (!absent.empty()) {
    fail_file(title_of(table), "it lacks the model's column", absent.size() > 1 ? "s " : " ",
              list_in_quotes(absent), ", and has ", list_in_quotes(table.names()));
  }
  return readers;
}

ColumnReader target_reader(const TableEncoding& encoding, const Table& table) {
  const auto target = std::ranges::find(encoding.columns, Kind::kTarget, &ColumnEncoding::kind);
  if (target == encoding.columns.end()) fail_file(title_of(table), "the encoding has no target");
  const std::optional<std::size_t> place =
      find_columns(encoding, table)[target - encoding.columns.begin()];
  if (!place) fail_file(title_of(table), "it lacks the target, column ", in_quotes(target->name));
  return {encoding, *target, table, *place};
}

}  // namespace reel::internal
