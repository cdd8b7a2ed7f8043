// The column that a model predicts.

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "reel/core/column.h"
#include "reel/core/io/file.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/column_summary.h"
#include "reel/training/data/table_details.h"

namespace reel::data {
namespace {

using namespace internal;

constexpr std::size_t kMostNumberedClasses = 20;
constexpr std::string_view kAdvice =
    "; if it stands for a missing value say so (--missing), or if the column holds classes, that "
    "(--task classification)";

Task likely_task(const ColumnSummary& summary) {
  const std::size_t distinct = summary.counts.size();
  const bool is_few = distinct <= kMostNumberedClasses &&
                      (distinct <= 2 || 2 * std::ssize(summary.counts) <= summary.present);
  return !summary.is_numeric() || (summary.is_whole && is_few) ? Task::kClassification
                                                               : Task::kRegression;
}

// What likely made training and test labels differ, if it is only their spelling.
std::string spelling_hint(const std::string& label, const std::vector<std::string>& known) {
  const auto loosely = [](std::string_view text) {
    return absl::AsciiStrToLower(absl::StripSuffix(text, "."));
  };
  const auto twin = std::ranges::find(known, loosely(label), loosely);
  if (twin == known.end()) return "";
  return to_text("; ", in_quotes(label), " differs from ", in_quotes(*twin), " only by ",
                 label.size() == twin->size() ? "case" : "a final full stop");
}

}  // namespace

Split split_rows(const Table& table, const EncodingOptions& options, double test_share,
                 std::uint64_t seed) {
  const std::size_t column = table.position_of(options.target);
  const std::vector<std::int64_t> rows = rows_with(table, column);
  const auto give_up = [&] {
    fail_file(title_of(table), "too few rows repeat a value of ", label_of(table, column),
              " to hold any out for testing; give a test file (--test), or another target");
  };
  if (rows.size() < 2) give_up();
  Split split = random_split(std::ssize(rows), test_share, seed);
  for (auto* side : {&split.train, &split.test}) {
    for (std::int64_t& row : *side) row = rows[row];
  }
  if (options.task.value_or(likely_task(ColumnSummary(table, column, rows))) == Task::kRegression)
    return split;

  absl::flat_hash_set<std::string_view> seen;
  const auto is_new = [&](std::int64_t row) {
    return seen.insert(as_category(table.cell(row, column))).second;
  };
  for (const std::int64_t row : split.train) is_new(row);
  std::vector<std::int64_t> held_out;
  for (const std::int64_t row : split.test) (is_new(row) ? split.train : held_out).push_back(row);
  if (held_out.empty()) give_up();
  std::ranges::sort(split.train);
  return {split.train, held_out};
}

}  // namespace reel::data

namespace reel::internal {

using namespace data;

TargetEncoding fit_target(const Table& table, std::size_t column, RowNumbers rows,
                          std::optional<Task> task) {
  const ColumnSummary summary(table, column, rows);
  const std::string place = title_of(table) + ": " + label_of(table, column);
  if (summary.counts.size() < 2) {
    fail_file(place, "there is nothing to learn, since the training rows have ",
              summary.counts.empty()
                  ? "no value"
                  : "only the value " + in_quotes(summary.counts.begin()->first));
  }
  TargetEncoding target{task.value_or(likely_task(summary))};
  if (target.task == Task::kRegression) {
    target.scaling = moments_of(table, column, rows, kAdvice).scaling();
    return target;
  }
  if (summary.counts.size() > kMaxClasses) {
    fail_file(place, "it has ", summary.counts.size(),
              " different values, and a target may have up to ", kMaxClasses, " classes");
  }
  for (const auto& [label, count] : summary.counts) target.labels.emplace_back(label);
  std::ranges::sort(target.labels, {}, [&](const std::string& label) {
    return std::pair<std::optional<double>, std::string_view>(
        parse_number(label, table.decimal_mark), label);
  });
  return target;
}

Tensor encode_target(const TargetEncoding& target, const Table& table, std::size_t column,
                     RowNumbers rows) {
  if (target.task == Task::kRegression) {
    const auto values = internal::column(rows, [&](std::int64_t row) {
      return scaled(number_at(table, row, column, kAdvice), target.scaling);
    });
    return tensor(values, {std::ssize(rows), 1}, Device::cpu());
  }
  absl::flat_hash_map<std::string_view, int> classes;
  for (const std::string& label : target.labels) classes.emplace(label, classes.size());
  std::vector<std::string> unknown;
  std::vector<std::int64_t> strays;
  const auto numbers = internal::column(rows, [&](std::int64_t row) {
    const auto [entry, is_new] = classes.emplace(as_category(table.cell(row, column)), -1);
    if (is_new) unknown.emplace_back(entry->first);
    if (entry->second < 0) strays.push_back(row);
    return entry->second;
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

}  // namespace reel::internal
