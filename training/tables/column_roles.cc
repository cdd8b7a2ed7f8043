#include "reel/training/tables/column_roles.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/column_summary.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using data::Notation;
using data::Table;
using Kind = data::ColumnEncoding::Kind;

// Fewer rows than this can all differ, or count up, by chance.
constexpr std::int64_t kFewestToIdentify = 10;

// "id", "user_id" or "userId", but not "paid".
bool is_named_id(std::string_view name) {
  if (!absl::EndsWithIgnoreCase(name, "id")) return false;
  if (name.size() == 2) return true;
  const char before = name[name.size() - 3];
  return !absl::ascii_isalpha(before) ||
         (absl::ascii_islower(before) && name[name.size() - 2] == 'I');
}

// Decides the role of one column.
class Judge {
 public:
  Judge(const Table& table, std::size_t column, RowNumbers rows, Rules rules)
      : table_(table), column_(column), rules_(rules), cells_(table, column, rows) {
    role_.by_value = rules == Rules::kRelease1 || (cells_.words == 0 && !is_padded());
    role_.missing_share = 1 - static_cast<double>(cells_.present) / std::ssize(rows);
  }

  ColumnRole as_target(std::optional<data::Task> task) const {
    const bool is_few = cells_.distinct <= kFewValues &&
                        (cells_.distinct <= 2 || 2 * cells_.distinct <= cells_.present);
    const bool is_measured = has_quantities() && !(cells_.is_whole && is_few);
    return with(Kind::kTarget, task ? task == data::Task::kRegression : is_measured);
  }

  ColumnRole as_input(std::optional<Kind> given, bool is_only_input) const {
    const bool is_constant = cells_.distinct + (role_.missing_share > 0 ? 1 : 0) < 2;
    const Kind kind = is_constant ? Kind::kConstant : given.value_or(likely_kind(is_only_input));
    return with(kind, kind == Kind::kNumeric);
  }

 private:
  ColumnRole with(Kind kind, bool has_quantities) const {
    ColumnRole role = role_;
    role.kind = kind;
    role.has_quantities = has_quantities;
    if (has_quantities && rules_ == Rules::kCurrent) role.notation = cells_.notation;
    return role;
  }

  bool is_padded() const { return cells_.has_leading_zeros && cells_.is_whole; }
  bool is_mostly_distinct() const { return 2 * cells_.distinct > cells_.present; }

  bool has_quantities() const {
    if (rules_ == Rules::kCurrent) return cells_.has_quantities() && !is_padded();
    const std::string& unit = cells_.notation.unit;
    return cells_.has_quantities() && cells_.notation.kind == Notation::Kind::kNumber &&
           (unit.empty() || absl::StrContains(" % $ € £ ¥ ", ' ' + unit + ' '));
  }

  Kind likely_kind(bool is_only_input) const {
    if (rules_ == Rules::kCurrent ? is_index(is_only_input) : was_dropped(is_only_input))
      return Kind::kIdentifier;
    if (has_quantities()) return Kind::kNumeric;
    const bool has_names = cells_.present >= kFewestToIdentify && is_mostly_distinct();
    return has_names ? Kind::kIdentifier : Kind::kCategorical;
  }

  bool has_bare_integers() const {
    return cells_.words == 0 && cells_.is_whole && cells_.notation.unit.empty() &&
           cells_.notation.kind == Notation::Kind::kNumber && cells_.least >= 0;
  }

  // Whether they fill half of the range from `start`, which measurements cannot without repeats.
  bool counts_from(double start) const {
    return cells_.present >= kFewestToIdentify && 20 * cells_.distinct >= 19 * cells_.present &&
           cells_.most - start < 2 * static_cast<double>(cells_.distinct);
  }

  // Whether its numbers only tell the rows apart.
  bool is_index(bool is_only_input) const {
    if (!has_bare_integers()) return false;
    if (has_index_header(table_, column_)) return true;
    const std::string& name = table_.names()[column_];
    const bool is_key =
        is_named_id(name) ||
        absl::StrContains(" index idx row level_0 ", ' ' + absl::AsciiStrToLower(name) + ' ');
    if (is_key && cells_.distinct == cells_.present) return true;
    const bool are_years = cells_.least >= 1500 && cells_.most <= 2200;
    return !is_only_input && counts_from(column_ == 0 && !are_years ? cells_.least : 0);
  }

  // Whether release 1.0.0 left it out for being an identifier or a date.
  bool was_dropped(bool is_only_input) const {
    if (cells_.notation.kind == Notation::Kind::kDate && cells_.words == 0)
      return cells_.distinct > kFewestToIdentify;
    if (is_mostly_distinct() && cells_.is_whole && is_named_id(table_.names()[column_]))
      return true;
    return has_bare_integers() && cells_.distinct == cells_.present && !is_only_input &&
           counts_from(0);
  }

  const Table& table_;
  std::size_t column_;
  Rules rules_;
  ColumnSummary cells_;
  ColumnRole role_;
};

std::vector<std::optional<Kind>> given_kinds(const Table& table,
                                             const data::EncodingOptions& options) {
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
  return kinds;
}

// Among codes of two capitals, such as EU and SA, a bare NA is as likely a class as a gap. A file
// that quotes its codes, or a user who lists NA as missing, has settled that.
void check_na_is_missing(const Table& table, std::size_t target) {
  if (std::ranges::count(table.missing_markers, "NA") > 0) return;
  std::optional<std::int64_t> first;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, target);
    if (table.is_missing(row, target)) {
      if (cell == "NA" && !first) first = row;
    } else if (cell.size() != 2 || !std::ranges::all_of(cell, absl::ascii_isupper) ||
               TableAccess::is_quoted(table, row, target)) {
      return;
    }
  }
  if (!first) return;
  fail_file(table.place(*first, target),
            "NA could be a class or a missing value; say which (--no-default-missing or "
            "--missing NA)");
}

}  // namespace

TableRoles find_roles(const Table& table, const data::EncodingOptions& options, Rules rules) {
  const std::vector<std::optional<Kind>> given = given_kinds(table, options);
  TableRoles roles{table.position_of(options.target)};
  roles.rows = rows_with(table, roles.target);
  if (rules == Rules::kCurrent) check_na_is_missing(table, roles.target);
  const std::size_t columns = filled_columns(table);
  const bool is_only_input =
      columns == (rules == Rules::kCurrent && has_index_header(table, 0) ? 3 : 2);
  roles.columns.resize(columns);
  for (std::size_t i = 0; i < columns; ++i) {
    if (given[i] == Kind::kIgnored) continue;
    if (rules == Rules::kCurrent) TableAccess::check_no_blobs(table, i);
    const Judge judge(table, i, roles.rows, rules);
    roles.columns[i] =
        i == roles.target ? judge.as_target(options.task) : judge.as_input(given[i], is_only_input);
  }
  return roles;
}

}  // namespace reel::internal
