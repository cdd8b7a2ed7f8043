// Decides what each column of a training table becomes.

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "reel/core/io/file.h"
#include "reel/training/data/column_summary.h"
#include "reel/training/data/table_details.h"

namespace reel::data {
namespace {

using namespace internal;
using Kind = ColumnEncoding::Kind;

// Fewer rows than this can all differ, or count up, by chance.
constexpr std::int64_t kFewestToIdentify = 10;

// "id", "user_id" or "userId", but not "paid".
bool is_named_id(std::string_view name) {
  if (name.size() < 2 || absl::AsciiStrToLower(name.substr(name.size() - 2)) != "id") return false;
  if (name.size() == 2) return true;
  const char before = name[name.size() - 3];
  return !absl::ascii_isalpha(before) ||
         (absl::ascii_islower(before) && name[name.size() - 2] == 'I');
}

// Three numbers, as in 2024-03-01 or 1/3/24, and perhaps a time.
bool is_date(std::string_view cell) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(cell.substr(0, cell.find_first_of(" T")), absl::ByAnyChar("-/."));
  return parts.size() == 3 && std::ranges::all_of(parts, [](std::string_view part) {
           return !part.empty() && part.size() <= 4 &&
                  std::ranges::all_of(part, absl::ascii_isdigit);
         });
}

Kind likely_kind(const std::string& name, const ColumnSummary& summary, bool is_only_input) {
  const std::int64_t distinct = std::ssize(summary.counts);
  const bool is_mostly_distinct = 2 * distinct > summary.present;
  if (is_mostly_distinct && summary.is_whole && is_named_id(name)) return Kind::kIdentifier;
  const bool is_long = summary.present >= kFewestToIdentify;
  if (!summary.is_numeric()) {
    const bool is_dated = distinct > kFewestToIdentify &&
                          std::ranges::all_of(std::views::keys(summary.counts), is_date);
    return is_dated || (is_long && is_mostly_distinct) ? Kind::kIdentifier : Kind::kCategorical;
  }
  // Row numbers, with gaps where rows were held out.
  const bool counts_up = summary.words == 0 && summary.is_whole && distinct == summary.present &&
                         summary.least >= 0 && summary.most < 2 * static_cast<double>(distinct);
  return is_long && counts_up && !is_only_input ? Kind::kIdentifier : Kind::kNumeric;
}

void choose_categories(ColumnEncoding& column, const ColumnSummary& summary, std::int64_t most) {
  std::vector<std::pair<std::int64_t, std::string_view>> commonest;
  commonest.reserve(summary.counts.size() + 1);
  for (const auto& [category, count] : summary.counts) commonest.emplace_back(-count, category);
  if (summary.missing > 0) commonest.emplace_back(-summary.missing, "");
  std::ranges::sort(commonest);
  for (const auto& [minus_count, category] : commonest) {
    if (minus_count < -1 && std::ssize(column.categories) < most)
      column.categories.emplace_back(category);
  }
  column.has_other = column.categories.size() < commonest.size();
  if (column.categories.empty()) column = {column.name, Kind::kIdentifier};
}

ColumnEncoding fit_column(const Table& table, std::size_t index, RowNumbers rows,
                          std::optional<Kind> kind, std::int64_t max_categories) {
  const std::string& name = table.names()[index];
  if (kind == Kind::kTarget || kind == Kind::kIgnored) return {name, *kind};
  const ColumnSummary summary(table, index, rows);
  if (summary.counts.size() + (summary.missing > 0 ? 1 : 0) < 2) return {name, Kind::kConstant};
  ColumnEncoding column{name,
                        kind.value_or(likely_kind(name, summary, filled_columns(table) == 2))};
  if (column.kind == Kind::kCategorical) choose_categories(column, summary, max_categories);
  if (column.kind == Kind::kNumeric) {
    column.scaling = moments_of(table, index, rows, kNumberAdvice).scaling();
    column.has_other = summary.missing > 0;
  }
  return column;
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
  if (options.max_categories < 1) {
    fail(ErrorKind::kInvalidArgument, "fit_encoding: max_categories is ", options.max_categories,
         ", expected 1 or more");
  }
  std::vector<std::optional<Kind>> kinds(table.names().size());
  const auto settle = [&](const std::vector<std::string>& names, Kind kind) {
    for (const std::string& name : names) {
      std::optional<Kind>& settled = kinds[table.position_of(name)];
      if (settled.value_or(kind) != kind)
        fail_file(title_of(table), label_of(table, table.position_of(name)), " is given two roles");
      settled = kind;
    }
  };
  settle({options.target}, Kind::kTarget);
  settle(options.ignore, Kind::kIgnored);
  settle(options.numeric, Kind::kNumeric);
  settle(options.categorical, Kind::kCategorical);

  TableEncoding encoding{
      .has_names = table.has_names(),
      .missing_markers = table.missing_markers,
      .target = fit_target(table, table.position_of(options.target), rows, options.task),
      .decimal_mark = table.decimal_mark};
  std::int64_t width = 0;
  for (std::size_t i = 0; i < filled_columns(table); ++i) {
    encoding.columns.push_back(fit_column(table, i, rows, kinds[i], options.max_categories));
    if (width += encoding.columns.back().inputs(); width <= kMaxEncodedWidth) continue;
    fail_file(title_of(table), "its columns make more than ", kMaxEncodedWidth,
              " inputs; keep fewer categories (--max-categories) or columns (--ignore)");
  }
  if (width == 0) {
    fail_file(title_of(table),
              "there is no column to learn from, since all but the target are constant, ",
              "ignored or like identifiers; keep one (--numeric or --categorical)");
  }
  return encoding;
}

}  // namespace reel::data
