#include "reel/training/tables/readers/sample_rows.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using data::kFeatureCount;
using data::kLabelCount;
using data::Table;
using Columns = std::vector<std::size_t>;

// The features or the labels.
struct Part {
  const char* role;
  std::int64_t count;
  const char* flag;
  std::vector<std::string> data::SampleOptions::* given;
};
constexpr Part kFeatures{"features", kFeatureCount, "--feature-columns",
                         &data::SampleOptions::feature_columns};
constexpr Part kLabels{"labels", kLabelCount, "--label-columns",
                       &data::SampleOptions::label_columns};

Columns listed_columns(const Table& table, const std::vector<std::string>& list) {
  Columns columns;
  for (const std::string& item : list) {
    const std::size_t dots = table.find(item) ? std::string::npos : item.find("..");
    const std::size_t last =
        table.position_of(dots == std::string::npos ? item : item.substr(dots + 2));
    for (std::size_t i = table.position_of(item.substr(0, dots)); i <= last; ++i)
      columns.push_back(i);
  }
  return columns;
}

// All but the key, and a leading index if there is one column more than samples have.
Columns value_columns(const Table& table, const std::string& key) {
  Columns columns;
  const std::optional<std::size_t> key_column = table.find(key);
  for (std::size_t i = 0; i < filled_columns(table); ++i) {
    if (i != key_column) columns.push_back(i);
  }
  const std::int64_t others = std::ssize(columns) - 1;
  if (table.has_names() &&
      (others == kFeatureCount || others == kLabelCount || others == kFeatureCount + kLabelCount)) {
    const std::string first = absl::AsciiStrToLower(table.names()[columns[0]]);
    if (first == "1" || first == "id" || first == "index") columns.erase(columns.begin());
  }
  return columns;
}

// `is_alone` if the table need not have the other part too.
Columns find_part(const Table& table, const Part& part, const data::SampleOptions& options,
                  bool is_alone) {
  if (!(options.*part.given).empty()) {
    Columns columns = listed_columns(table, options.*part.given);
    if (columns.size() == 1 || std::ssize(columns) == part.count) return columns;
    fail_file(title_of(table), "expected ", part.count, " columns of ", part.role, ", but ",
              columns.size(), " are named (", part.flag, ')');
  }
  if (const std::optional<std::size_t> list = table.find(part.role)) return {*list};
  Columns columns = value_columns(table, options.key);
  const std::int64_t count = std::ssize(columns);
  if (is_alone && (count == 1 || count == part.count)) return columns;
  if (count == kFeatureCount + kLabelCount) {
    const auto first = columns.begin() + (&part == &kFeatures ? 0 : kFeatureCount);
    return {first, first + part.count};
  }
  if (is_alone) {
    fail_file(title_of(table), "expected ", part.count, " columns of ", part.role,
              ", but there are ", count, "; name them (", part.flag, ')');
  }
  fail_file(title_of(table), "it has ", count,
            " columns, and samples have 96 features and 20 labels; ",
            "for any other table name the column to predict (--target), or else give the file of ",
            "labels (--labels) or the samples' columns (--feature-columns, --label-columns)");
}

std::vector<float> read_part(const Table& table, std::int64_t row, const Columns& columns,
                             const Part& part) {
  if (columns.size() > 1)
    return map_each(columns,
                    [&](std::size_t i) { return static_cast<float>(table.number(row, i)); });
  return with_context([&] { return table.place(row, columns[0]); },
                      [&] {
                        const std::string_view cell = table.cell(row, columns[0]);
                        if (!cell.starts_with('['))
                          refuse("expected a JSON list of ", part.role, ", not ", in_quotes(cell));
                        return read_numbers(parse_json(cell), part.role, part.count);
                      });
}

std::size_t key_of(const Table& table, const std::string& key) {
  if (const std::optional<std::size_t> found = table.find(key)) {
    TableAccess::check_no_blobs(table, *found);
    return *found;
  }
  fail_file(title_of(table), "there is no column ", in_quotes(key), " to join on; name one of ",
            list_in_quotes(table.names()), " (--key)");
}

}  // namespace

std::vector<float> read_numbers(const Json& list, const char* role, std::int64_t count) {
  if (std::ssize(as_array(list, role)) != count)
    refuse("expected ", count, " ", role, ", but there are ", list.size());
  std::vector<float> numbers;
  numbers.reserve(count);
  for (const Json& value : list) {
    if (!value.is_number() || !std::isfinite(value.get<float>())) {
      fail_expected(value, to_text(role, '[', numbers.size(), ']'),
                    "a finite number that f32 can hold");
    }
    numbers.push_back(value.get<float>());
  }
  return numbers;
}

data::SampleSet samples_of(const Table& table, const data::SampleOptions& options) {
  const Columns features = find_part(table, kFeatures, options, /*is_alone=*/!options.with_labels);
  const Columns labels =
      options.with_labels ? find_part(table, kLabels, options, /*is_alone=*/false) : Columns();
  data::SampleSet set{.notices = table.notices};
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    set.samples.push_back({read_part(table, row, features, kFeatures)});
    if (options.with_labels) set.samples.back().labels = read_part(table, row, labels, kLabels);
  }
  return set;
}

data::SampleSet join_samples(const Table& features, const Table& labels,
                             const data::SampleOptions& options) {
  const std::size_t feature_key = key_of(features, options.key);
  const std::size_t label_key = key_of(labels, options.key);
  const Columns feature_columns = find_part(features, kFeatures, options, /*is_alone=*/true);
  const Columns label_columns = find_part(labels, kLabels, options, /*is_alone=*/true);

  absl::flat_hash_map<std::string_view, std::int64_t> label_rows;
  for (std::int64_t row = 0; row < labels.rows(); ++row) {
    const std::string_view key = without_zero_fraction(labels.cell(row, label_key));
    if (key.empty() || label_rows.emplace(key, row).second) continue;
    fail_file(labels.place(row, label_key), "the key ", in_quotes(key),
              " has labels already, and a sample can have only one row of them");
  }
  data::SampleSet set{.notices = features.notices};
  std::vector<bool> is_used(labels.rows());
  for (std::int64_t row = 0; row < features.rows(); ++row) {
    const auto partner = label_rows.find(without_zero_fraction(features.cell(row, feature_key)));
    if (partner == label_rows.end()) continue;
    is_used[partner->second] = true;
    set.samples.push_back({read_part(features, row, feature_columns, kFeatures),
                           read_part(labels, partner->second, label_columns, kLabels)});
  }
  if (set.samples.empty()) {
    fail_file(title_of(features), "none of its keys, such as ",
              in_quotes(features.cell(0, feature_key)), ", is among those of ", title_of(labels),
              ", such as ", in_quotes(labels.cell(0, label_key)));
  }
  set.features_without_labels = features.rows() - std::ssize(set.samples);
  set.labels_without_features = std::count(is_used.begin(), is_used.end(), false);
  set.notices.insert(set.notices.end(), labels.notices.begin(), labels.notices.end());
  if (set.features_without_labels + set.labels_without_features > 0) {
    set.notices.push_back(to_text(title_of(features), ": left out ", set.features_without_labels,
                                  " rows of features with no labels, and ",
                                  set.labels_without_features, " rows of labels with no features"));
    notify(options.table.on_notice, set.notices.back());
  }
  return set;
}

}  // namespace reel::internal
