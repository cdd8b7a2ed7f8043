// The column that a model predicts.

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/training/tables/column_reader.h"
#include "reel/training/tables/column_summary.h"
#include "reel/training/tables/quantities.h"
#include "reel/training/tables/running_statistics.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"
#include "reel/training/tables/text/spelling.h"

namespace reel::internal {
namespace {

using namespace data;

constexpr std::string_view kAdvice =
    "; if it stands for a missing value say so (--missing), or if the column holds classes, that "
    "(--task classification)";

}  // namespace

TargetEncoding fit_target(const Table& table, const TableRoles& roles, RowNumbers rows) {
  const std::size_t column = roles.target;
  const ColumnRole& role = roles.columns[column];
  const std::string place = title_of(table) + ": " + label_of(table, column);
  const auto give_up = [&] {
    fail_file(
        place, "there is nothing to learn, since the training rows have ",
        rows.empty() ? "no value" : "only the value " + in_quotes(table.cell(rows[0], column)));
  };
  TargetEncoding target{roles.task()};
  if (target.task == Task::kRegression) {
    RunningStatistics statistics;
    for (const std::int64_t row : rows)
      statistics.add(quantity_at(table, row, column, role.notation, kAdvice));
    if (statistics.is_constant()) give_up();
    target.scaling = statistics.scaling();
    return target;
  }
  const CellCounts counts = count_cells(table, column, rows, role.by_value);
  if (counts.size() < 2) give_up();
  if (counts.size() > kMaxClasses) {
    fail_file(place, "it has ", counts.size(), " different values, and a target may have up to ",
              kMaxClasses, " classes");
  }
  for (const auto& [label, count] : counts) target.labels.emplace_back(label);
  std::ranges::sort(target.labels, {}, [&](const std::string& label) {
    return std::pair<std::optional<double>, std::string_view>(
        parse_number(label, table.decimal_mark), label);
  });
  return target;
}

Tensor encode_target(const TargetEncoding& target, const Table& table, std::size_t column,
                     RowNumbers rows, const std::optional<Notation>& notation) {
  if (target.task == Task::kRegression) {
    const auto values = internal::map_each(rows, [&](std::int64_t row) {
      return scaled(quantity_at(table, row, column, notation, kAdvice), target.scaling);
    });
    return tensor(values, {std::ssize(rows), 1}, Device::cpu());
  }
  const CategoryIndex classes(target.labels);
  absl::flat_hash_set<std::string_view> seen;
  std::vector<std::string> unknown;
  std::vector<std::int64_t> strays;
  const auto numbers = internal::map_each(rows, [&](std::int64_t row) {
    const std::string_view cell = table.cell(row, column);
    const std::optional<std::int32_t> number = classes.find(cell);
    if (!number && seen.insert(cell).second) unknown.emplace_back(cell);
    if (!number) strays.push_back(row);
    return number.value_or(0);
  });
  if (!strays.empty()) {
    fail_file(table.place(strays[0], column), "training never saw the label",
              unknown.size() > 1 ? "s " : " ", list_in_quotes(unknown), " (in ", strays.size(),
              " of ", rows.size(), " rows), only ", list_in_quotes(target.labels),
              spelling_hint(unknown[0], target.labels));
  }
  return tensor(numbers, {std::ssize(rows)}, Device::cpu());
}

std::vector<std::int64_t> all_rows(std::int64_t count) {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<std::int64_t> rows_with(const Table& table, std::size_t column) {
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    if (!table.is_missing(row, column)) rows.push_back(row);
  }
  if (rows.empty()) fail_file(title_of(table), label_of(table, column), " has no values");
  return rows;
}

void note_rows_without_target(const Table& table, std::size_t target, RowNumbers kept,
                              const NoticeHandler& handler) {
  if (std::ssize(kept) == table.rows()) return;
  std::string advice;
  for (std::int64_t row = 0; row < table.rows() && advice.empty(); ++row) {
    const std::string_view cell = table.cell(row, target);
    if (!cell.empty() && is_missing_marker(cell) && !std::ranges::binary_search(kept, row))
      advice = to_text("; if ", in_quotes(cell), " is a value, say so (--no-default-missing)");
  }
  notify(handler,
         to_text(title_of(table), ": left out ", table.rows() - std::ssize(kept), " of ",
                 table.rows(), " rows, in which ", label_of(table, target), " is missing", advice));
}

}  // namespace reel::internal
