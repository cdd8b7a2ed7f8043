// Applies a fitted encoding to a table.

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include "reel/core/column.h"
#include "reel/core/io/file.h"
#include "reel/core/ops.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/column_summary.h"
#include "reel/training/data/table_details.h"

namespace reel::data {
namespace {

using namespace internal;
using Kind = ColumnEncoding::Kind;
using Places = std::vector<std::optional<std::size_t>>;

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

// A cell sets at most one input.
struct Entry {
  std::int32_t input;
  float value;
};

class ColumnEncoder {
 public:
  ColumnEncoder(const ColumnEncoding& column, std::size_t place, std::int32_t first_input)
      : column_(column), place_(place), first_(first_input) {
    for (const std::string& category : column.categories)
      numbers_.emplace(category, numbers_.size());
  }

  Entry operator()(const Table& table, std::int64_t row,
                   const std::vector<std::string>& markers) const {
    const std::string_view cell = table.cell(row, place_);
    const bool is_missing = table.is_missing(row, place_) || std::ranges::count(markers, cell) > 0;
    if (column_.kind == Kind::kCategorical) {
      const auto found = numbers_.find(is_missing ? "" : as_category(cell));
      if (found != numbers_.end()) return {first_ + found->second, 1};
    } else if (!is_missing) {
      return {first_, scaled(number_at(table, row, place_, kNumberAdvice), column_.scaling)};
    }
    return {first_ + static_cast<std::int32_t>(column_.inputs()) - 1,
            column_.has_other ? 1.0F : 0.0F};
  }

 private:
  const ColumnEncoding& column_;
  std::size_t place_;
  std::int32_t first_;
  absl::flat_hash_map<std::string_view, std::int32_t> numbers_;
};

class EncodedTable : public Dataset {
 public:
  EncodedTable(std::vector<Entry> entries, std::size_t columns, std::int64_t width, Tensor targets)
      : entries_(std::move(entries)),
        columns_(columns),
        width_(width),
        targets_(std::move(targets)) {}

  std::int64_t size() const override { return targets_.size(0); }

  Example get(std::int64_t index) const override {
    const auto [input, target] = get_batch({&index, 1});
    return {input[0], target[0]};
  }

  Batch get_batch(std::span<const std::int64_t> indices) const override {
    const std::int64_t count = std::ssize(indices);
    const Tensor targets =
        take(targets_, tensor(indices, {count}, Device::cpu()), 0);  // Checks them.
    std::vector<float> inputs(count * width_);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = (indices[i] + size()) % size();
      for (const auto [input, value] : std::span(entries_).subspan(row * columns_, columns_))
        inputs[i * width_ + input] = value;
    }
    return {tensor(inputs, {count, width_}, Device::cpu()), targets};
  }

 private:
  std::vector<Entry> entries_;
  std::size_t columns_;
  std::int64_t width_;
  Tensor targets_;
};

}  // namespace

SharedDataset to_dataset(const TableEncoding& encoding, const Table& table, RowNumbers rows) {
  const std::optional<std::size_t> target = find_target(encoding, table);
  if (!target) fail_file(title_of(table), "it lacks the target's column");
  return encode_inputs(encoding, table, rows, encode_target(encoding.target, table, *target, rows));
}

Tensor encode(const TableEncoding& encoding, const Table& table) {
  const std::vector<std::int64_t> rows = all_rows(table.rows());
  const Tensor unused = zeros({table.rows()}, DType::kBool, Device::cpu());
  return encode_inputs(encoding, table, rows, unused)->get_batch(rows).input;
}

Table read_table_like(const TableEncoding& encoding, const std::filesystem::path& path,
                      const TableOptions& options) {
  TableHints hints{encoding.has_names ? column(encoding.columns, &ColumnEncoding::name)
                                      : std::vector<std::string>()};
  // A point is also what a table with no fractions has, so it settles nothing.
  if (encoding.decimal_mark == ',') hints.decimal_mark = ',';
  Table table = read_hinted_table(path, options, hints);
  if (table.has_names() != encoding.has_names) {
    table.notices.push_back(to_text(path.string(), ": columns go by position, since ",
                                    table.has_names() ? "the training table" : "it",
                                    " has no header"));
  }
  return table;
}

}  // namespace reel::data

namespace reel::internal {

using namespace data;

std::optional<std::size_t> find_target(const TableEncoding& encoding, const Table& table) {
  const auto target = std::ranges::find(encoding.columns, Kind::kTarget, &ColumnEncoding::kind);
  if (target == encoding.columns.end()) return std::nullopt;
  return find_columns(encoding, table)[target - encoding.columns.begin()];
}

SharedDataset encode_inputs(const TableEncoding& encoding, const Table& table, RowNumbers rows,
                            const Tensor& targets) {
  const Places places = find_columns(encoding, table);
  std::vector<ColumnEncoder> encoders;
  std::vector<std::string> absent;
  std::int32_t width = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ColumnEncoding& column = encoding.columns[i];
    if (column.inputs() == 0) continue;
    if (const std::optional<std::size_t> place = places[i]) {
      encoders.emplace_back(column, *place, width);
    } else {
      absent.push_back(column.name);
    }
    width += column.inputs();
  }
  if (!absent.empty()) {
    fail_file(title_of(table), "it lacks the model's column", absent.size() > 1 ? "s " : " ",
              list_in_quotes(absent), ", and has ", list_in_quotes(table.names()));
  }
  std::vector<Entry> entries;
  entries.reserve(rows.size() * encoders.size());
  for (const std::int64_t row : rows) {
    for (const ColumnEncoder& encoder : encoders)
      entries.push_back(encoder(table, row, encoding.missing_markers));
  }
  return EncodedTable(std::move(entries), encoders.size(), width, targets);
}

std::vector<std::string> unknown_categories(const TableEncoding& encoding, const Table& table) {
  const Places places = find_columns(encoding, table);
  std::vector<std::string> notices;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const ColumnEncoding& column = encoding.columns[i];
    const std::optional<std::size_t> place = places[i];
    if (column.kind != Kind::kCategorical || !place) continue;
    absl::flat_hash_set<std::string_view> known(column.categories.begin(), column.categories.end());
    known.insert(encoding.missing_markers.begin(), encoding.missing_markers.end());
    std::vector<std::int64_t> strays;
    for (std::int64_t row = 0; row < table.rows(); ++row) {
      if (!known.contains(as_category(table.cell(row, *place))) && !table.is_missing(row, *place))
        strays.push_back(row);
    }
    if (strays.empty()) continue;
    notices.push_back(to_text(table.place(strays[0], *place), ": ",
                              in_quotes(table.cell(strays[0], *place)),
                              " was rare or absent in training, so it counts as unknown (",
                              strays.size(), " of ", table.rows(), " rows have such a category)"));
  }
  return notices;
}

}  // namespace reel::internal
