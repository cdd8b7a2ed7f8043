// Fits each column of a table to the training rows.

#include <algorithm>
#include <functional>
#include <numeric>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/column_summary.h"
#include "reel/training/tables/quantities.h"
#include "reel/training/tables/running_statistics.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/cells.h"
#include "reel/training/tables/text/spelling.h"

namespace reel::data {
namespace {

using namespace internal;
using Kind = ColumnEncoding::Kind;

class ColumnFitter {
 public:
  ColumnFitter(const Table& table, RowNumbers rows, const EncodingOptions& options)
      : table_(table), rows_(rows), options_(options) {}

  ColumnEncoding fit(std::size_t index, const ColumnRole& role) const {
    ColumnEncoding column{.name = table_.names()[index],
                          .kind = role.kind,
                          .notation = role.notation,
                          .missing_share = role.missing_share};
    if (role.kind == Kind::kNumeric) fit_quantities(column, index);
    if (role.kind == Kind::kCategorical) fit_categories(column, index, role.by_value);
    return column;
  }

  void note_spellings(std::size_t index, const std::vector<std::string>& texts) const {
    if (const auto twins = find_look_alikes(texts)) {
      notify(options_.on_notice,
             to_text(title_of(table_), ": ", label_of(table_, index), ": ", in_quotes(twins->first),
                     " and ", in_quotes(twins->second), " count as two values, though they differ ",
                     kOnlyInSpelling));
    }
  }

 private:
  void fit_quantities(ColumnEncoding& column, std::size_t index) const {
    RunningStatistics statistics;
    std::size_t missing = 0;
    for (const std::int64_t row : rows_) {
      if (table_.is_missing(row, index)) {
        ++missing;
      } else {
        statistics.add(quantity_at(table_, row, index, column.notation, kNumberAdvice));
      }
    }
    column.scaling = statistics.scaling();
    column.has_other = missing > 0;
    if (missing == rows_.size() || (missing == 0 && statistics.is_constant()))
      column = {column.name, Kind::kConstant};
  }

  void fit_categories(ColumnEncoding& column, std::size_t index, bool by_value) const {
    std::vector<std::pair<std::int64_t, std::string_view>> commonest;
    std::int64_t missing = std::ssize(rows_);
    for (const auto& [category, count] : count_cells(table_, index, rows_, by_value)) {
      commonest.emplace_back(-count, category);
      missing -= count;
    }
    if (missing > 0) commonest.emplace_back(-missing, "");
    std::ranges::sort(commonest);
    std::vector<std::string> all;
    for (const auto& [minus_count, category] : commonest) {
      if (!category.empty()) all.emplace_back(category);
      if (minus_count < -1 && std::ssize(column.categories) < options_.max_categories)
        column.categories.emplace_back(category);
    }
    note_spellings(index, all);
    column.has_other = column.categories.size() < commonest.size();
    if (commonest.size() < 2 || column.categories.empty())
      column = {column.name, commonest.size() < 2 ? Kind::kConstant : Kind::kIdentifier};
  }

  const Table& table_;
  RowNumbers rows_;
  const EncodingOptions& options_;
};

void note_dropped_columns(const Table& table, const TableEncoding& encoding,
                          const NoticeHandler& handler) {
  for (const auto& [kind, reason] :
       {std::pair(Kind::kIdentifier, "like an identifier (--numeric or --categorical keeps one)"),
        std::pair(Kind::kConstant, "constant")}) {
    std::vector<std::string> names;
    for (const ColumnEncoding& column : encoding.columns) {
      if (column.kind == kind) names.push_back(column.name);
    }
    if (names.empty()) continue;
    notify(handler, to_text(title_of(table), ": dropped column", names.size() > 1 ? "s " : " ",
                            list_in_quotes(names), " as ", reason));
  }
}

}  // namespace

std::int64_t ColumnEncoding::inputs() const {
  if (kind != Kind::kNumeric && kind != Kind::kCategorical) return 0;
  return (kind == Kind::kNumeric ? 1 : std::ssize(categories)) + (has_other ? 1 : 0);
}

std::int64_t TableEncoding::inputs() const {
  return std::transform_reduce(columns.begin(), columns.end(), std::int64_t{0}, std::plus(),
                               std::mem_fn(&ColumnEncoding::inputs));
}

TableEncoding fit_encoding(const Table& table, RowNumbers rows, const EncodingOptions& options) {
  return fit_columns(table, find_roles(table, options), rows, options);
}

}  // namespace reel::data

namespace reel::internal {

using namespace data;

TableEncoding fit_columns(const Table& table, const TableRoles& roles, RowNumbers rows,
                          const EncodingOptions& options) {
  if (options.max_categories < 1) {
    fail(ErrorKind::kInvalidArgument, "fit_encoding: max_categories is ", options.max_categories,
         ", expected 1 or more");
  }
  TableEncoding encoding{.has_names = table.has_names(),
                         .missing_markers = table.missing_markers,
                         .target = fit_target(table, roles, rows),
                         .decimal_mark = table.decimal_mark,
                         .default_missing = table.default_missing};
  const ColumnFitter fitter(table, rows, options);
  fitter.note_spellings(roles.target, encoding.target.labels);
  for (const std::string& label : encoding.target.labels) {
    if (!table.default_missing || !is_missing_marker(label)) continue;
    notify(options.on_notice,
           to_text(title_of(table), ": ", label_of(table, roles.target), ": ", in_quotes(label),
                   " is in quotes, so it is a class; if it is missing, say so (--missing ", label,
                   ')'));
  }
  std::int64_t width = 0;
  for (std::size_t i = 0; i < roles.columns.size(); ++i) {
    encoding.columns.push_back(fitter.fit(i, roles.columns[i]));
    if (width += encoding.columns.back().inputs(); width <= kMaxEncodedWidth) continue;
    fail_file(title_of(table), "its columns make more than ", kMaxEncodedWidth,
              " inputs; keep fewer categories (--max-categories) or columns (--ignore)");
  }
  if (width == 0) {
    fail_file(title_of(table),
              "there is no column to learn from, since all but the target are constant, ",
              "ignored or like identifiers; keep one (--numeric or --categorical)");
  }
  note_dropped_columns(table, encoding, options.on_notice);
  return encoding;
}

}  // namespace reel::internal
