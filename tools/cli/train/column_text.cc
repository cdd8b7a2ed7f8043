#include "reel/tools/cli/train/column_text.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_format.h>

#include "reel/core/base/fail.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/tools/cli/train/problem.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/text/cells.h"

namespace reel::cli {
namespace {

using absl::StrFormat;
using data::Notation;
using Kind = data::ColumnEncoding::Kind;
using namespace internal;

constexpr std::size_t kMostExamples = 4;
// In a table of more columns than this, neighbours of one kind share a line.
constexpr std::size_t kMostLines = 40;
constexpr std::size_t kWidestName = 30;

std::string quantity_text(const Notation& notation, const data::Scaling& scaling) {
  if (notation.kind == Notation::Kind::kTime) {
    return StrFormat("time of day, mean %s, deviation %.4g seconds", time_text(scaling.mean),
                     scaling.deviation);
  }
  if (notation.kind == Notation::Kind::kDate) {
    constexpr std::array kOrders = {", day first", ", month first", ", year first"};
    return StrFormat("date%s, mean %s, deviation %.4g days",
                     notation.date_order ? kOrders[static_cast<int>(*notation.date_order)] : "",
                     date_text(scaling.mean).substr(0, 10), scaling.deviation);
  }
  const std::string unit = notation.unit == "%"
                               ? " from percent, as a fraction"
                               : (notation.unit.empty() ? "" : " in ") + notation.unit;
  return StrFormat("number%s, mean %.6g, deviation %.4g", unit, scaling.mean, scaling.deviation);
}

std::string examples(const std::vector<std::string>& texts) {
  const auto shown = std::span(texts).first(std::min(texts.size(), kMostExamples));
  return list_in_quotes({shown.begin(), shown.end()}) +
         (shown.size() < texts.size() ? ", ..." : "");
}

const char* kind_text(Kind kind) {
  constexpr std::array kTexts = {"numbers",
                                 "categories",
                                 "the target",
                                 "ignored",
                                 "dropped, as like an identifier",
                                 "dropped, as constant"};
  return kTexts[static_cast<int>(kind)];
}

}  // namespace

std::string treatment(const data::ColumnEncoding& column, const data::TargetEncoding& target) {
  const Notation notation = column.notation.value_or(Notation());
  switch (column.kind) {
    case Kind::kNumeric:
      return quantity_text(notation, column.scaling) + (column.has_other ? ", some missing" : "");
    case Kind::kCategorical:
      return to_text(column.categories.size(), " categories: ", examples(column.categories),
                     column.has_other ? ", and one input for all rarer ones" : "");
    case Kind::kTarget:
      return "the target: " +
             (target.task == data::Task::kRegression
                  ? quantity_text(notation, target.scaling)
                  : to_text(target.labels.size(), " classes: ", examples(target.labels)));
    default:
      return kind_text(column.kind);
  }
}

std::string describe_columns(const Problem& problem) {
  const auto* encoding = std::get_if<data::TableEncoding>(&problem.encoding);
  if (encoding == nullptr) return "";
  const std::vector<data::ColumnEncoding>& columns = encoding->columns;
  std::vector<std::pair<std::string, std::string>> lines = {{"column", "becomes"}};
  std::size_t untold = 0;
  for (std::size_t first = 0, end = 1; first < columns.size(); first = end++) {
    const data::ColumnEncoding& column = columns[first];
    while (columns.size() > kMostLines && end < columns.size() && columns[end].kind == column.kind)
      ++end;
    if (lines.size() > kMostLines && column.kind != Kind::kTarget) {
      untold += end - first;
    } else if (end == first + 1) {
      lines.emplace_back(printable(column.name), printable(treatment(column, encoding->target)));
    } else {
      lines.emplace_back(printable(column.name + " to " + columns[end - 1].name),
                         to_text(end - first, " columns: ", kind_text(column.kind)));
    }
  }
  if (untold > 0) lines.emplace_back("...", to_text(untold, " more, which the report lists"));
  std::size_t width = 0;
  for (const auto& line : lines) width = std::clamp(line.first.size(), width, kWidestName);
  std::string text;
  for (const auto& [name, use] : lines) text += StrFormat("  %-*s  %s\n", width, name, use);
  return text;
}

}  // namespace reel::cli
