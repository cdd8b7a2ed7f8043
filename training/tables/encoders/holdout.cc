#include "reel/training/tables/encoders/holdout.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops/basic.h"
#include "reel/training/tables/column_summary.h"
#include "reel/training/tables/quantities.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using Kind = data::ColumnEncoding::Kind;
using Keys = std::vector<std::uint64_t>;
using Groups = std::vector<std::vector<std::int64_t>>;

// Equal rows are copies if they are this many times as common as chance would make them.
constexpr double kBeyondChance = 10;

// Adding 0 makes -0 the same as 0.
std::uint64_t key_of(double value) { return std::bit_cast<std::uint64_t>(value + 0.0); }

struct Spread {
  explicit Spread(const Keys& keys) {
    absl::flat_hash_map<std::uint64_t, double> counts;
    for (const std::uint64_t key : keys) ++counts[key];
    // The squares are whole numbers, so their sum does not depend on the order of the map.
    for (const auto& [key, count] : counts) agreement += count * count;
    agreement /= std::pow(keys.size(), 2);
    distinct = std::ssize(counts);
  }

  std::int64_t distinct = 0;
  double agreement = 0;  // The chance that two draws are equal.
};

// Whether inputs repeat as often as they do because they have few values, and not for being copied.
bool is_coarse(const Keys& rows, std::size_t inputs, const ColumnValues& values) {
  const Spread whole(rows);
  if (whole.distinct <= kFewValues) return true;
  double chance = 1;
  for (std::size_t i = 0; i < inputs; ++i) {
    const std::vector<double> cells = values(i);
    Keys keys(cells.size());
    std::ranges::transform(cells, keys.begin(), key_of);
    const Spread spread(keys);
    chance *= spread.agreement;
    const auto has_fraction = [](double x) { return std::abs(x - std::trunc(x)) > 0; };
    const bool is_measured =
        spread.distinct > kFewValues && std::ranges::any_of(cells, has_fraction);
    if (is_measured || whole.agreement > kBeyondChance * chance) return false;
  }
  return true;
}

bool has_copies(const Keys& of_rows, const Keys& of_inputs, std::size_t inputs,
                const ColumnValues& values) {
  const bool has_repeats = Spread(of_rows).distinct < std::ssize(of_rows);
  return has_repeats && inputs > 0 && !is_coarse(of_inputs, inputs, values);
}

// In the order of their first rows.
Groups group_copies(RowNumbers rows, const Keys& copies) {
  Groups groups;
  absl::flat_hash_map<std::uint64_t, std::size_t> places;
  for (const std::int64_t row : rows) {
    const std::size_t place =
        copies.empty() ? groups.size() : places.emplace(copies[row], groups.size()).first->second;
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(row);
  }
  return groups;
}

// Quantities as they are, and other cells by the order in which they first occur. A row with no
// target, or a cell that is missing, is NaN.
std::vector<double> values_of(const data::Table& table, std::size_t column,
                              const TableRoles& roles) {
  const ColumnRole& role = roles.columns[column];
  std::vector<double> values(table.rows(), std::nan(""));
  absl::flat_hash_map<std::string_view, double> numbers;
  for (const std::int64_t row : roles.rows) {
    if (table.is_missing(row, column)) continue;
    const std::string_view cell = table.cell(row, column);
    values[row] =
        role.has_quantities
            ? try_quantity(table, row, column, role.notation).value_or(values[row])
            : numbers.emplace(role.by_value ? without_zero_fraction(cell) : cell, numbers.size())
                  .first->second;
  }
  return values;
}

}  // namespace

Keys find_copies(std::size_t inputs, std::size_t columns, const ColumnValues& values) {
  Keys keys;
  Keys of_inputs;
  for (std::size_t i = 0; i < columns; ++i) {
    const std::vector<double> cells = values(i);
    keys.resize(cells.size());
    for (std::size_t row = 0; row < cells.size(); ++row)
      keys[row] = absl::HashOf(keys[row], key_of(cells[row]));
    if (i + 1 == inputs) of_inputs = keys;
  }
  return has_copies(keys, of_inputs, inputs, values) ? keys : Keys();
}

Keys find_copies(const Tensor& inputs, const Tensor& targets) {
  if (inputs.size() == 0) return {};
  Keys keys(inputs.size(0));
  const auto add_to_keys = [&](const Tensor& array) {
    ExampleReader read(array);
    for (std::size_t row = 0; row < keys.size(); ++row) {
      for (const double value : read(row)) keys[row] = absl::HashOf(keys[row], key_of(value));
    }
  };
  add_to_keys(inputs);
  const Keys of_inputs = keys;
  add_to_keys(targets);
  const Tensor matrix = reshape(inputs, {inputs.size(0), -1});
  const auto column = [&](std::size_t i) {
    return cast(select(matrix, 1, i), DType::kF64).to_vector<double>();
  };
  return has_copies(keys, of_inputs, matrix.size(1), column) ? keys : Keys();
}

data::Split Holdout::operator()(RowNumbers rows, double share, std::uint64_t seed) const {
  const Groups groups = group_copies(rows, copies);
  if (groups.size() < 2) return {{rows.begin(), rows.end()}};
  const data::Split drawn = data::random_split(std::ssize(groups), share, seed);
  std::vector<bool> is_held_out(groups.size());

  absl::flat_hash_map<std::uint64_t, std::int64_t> kept;  // How many groups have each target.
  const auto count_of = [&](std::int64_t group) -> std::int64_t& {
    return kept[targets.empty() ? 0 : key_of(targets[groups[group][0]])];
  };
  for (const std::int64_t group : drawn.train) ++count_of(group);
  bool holds_any_out = false;
  for (const std::int64_t group : drawn.test) {
    const bool may_need_it = has_classes || kept.size() < 2;
    is_held_out[group] = !may_need_it || count_of(group) > 0;
    if (!is_held_out[group]) ++count_of(group);
    holds_any_out |= is_held_out[group];
  }
  // If training needed all that were drawn, the first that it can spare takes their place.
  for (std::size_t i = 0; i < drawn.train.size() && !holds_any_out; ++i)
    is_held_out[drawn.train[i]] = holds_any_out = count_of(drawn.train[i]) > 1;

  data::Split split;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    std::vector<std::int64_t>& side = is_held_out[group] ? split.test : split.train;
    side.insert(side.end(), groups[group].begin(), groups[group].end());
  }
  std::ranges::sort(split.train);
  std::ranges::sort(split.test);
  return split;
}

Holdout holdout_of(const data::Table& table, const TableRoles& roles, bool keeps_copies_together) {
  Holdout holdout{.targets = values_of(table, roles.target, roles),
                  .has_classes = roles.task() == data::Task::kClassification};
  if (!keeps_copies_together) return holdout;
  std::vector<std::size_t> used;
  for (std::size_t i = 0; i < roles.columns.size(); ++i) {
    const Kind kind = roles.columns[i].kind;
    if (kind == Kind::kNumeric || kind == Kind::kCategorical) used.push_back(i);
  }
  used.push_back(roles.target);
  const Keys keys = find_copies(used.size() - 1, used.size(), [&](std::size_t i) {
    const std::vector<double> values = values_of(table, used[i], roles);
    return map_each(roles.rows, [&](std::int64_t row) { return values[row]; });
  });
  if (!keys.empty()) holdout.copies.resize(table.rows());
  for (std::size_t i = 0; i < keys.size(); ++i) holdout.copies[roles.rows[i]] = keys[i];
  return holdout;
}

}  // namespace reel::internal

namespace reel::data {

using namespace internal;

Split split_rows(const Table& table, const EncodingOptions& options, double test_share,
                 std::uint64_t seed) {
  const TableRoles roles = find_roles(table, options);
  note_rows_without_target(table, roles.target, roles.rows, options.on_notice);
  Split split =
      holdout_of(table, roles, /*keeps_copies_together=*/true)(roles.rows, test_share, seed);
  if (split.test.empty()) {
    fail_file(title_of(table), "too few rows repeat a value of ", label_of(table, roles.target),
              " to hold any out for testing");
  }
  return split;
}

}  // namespace reel::data
