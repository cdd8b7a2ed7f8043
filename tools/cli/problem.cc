#include "tools/cli/problem.h"

#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <zlib.h>

#include "reel/core/io/file.h"
#include "reel/reel.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/table_details.h"
#include "tools/cli/inputs.h"

namespace reel::cli {
namespace {

using namespace internal;
using Notices = std::vector<std::string>;
using Path = std::filesystem::path;

constexpr std::int64_t kSyntheticSamples = 20'000;
constexpr std::int64_t kFewRows = 5000;

double test_share(const DataFlags& flags, std::int64_t rows) {
  return flags.holdout.value_or(rows < kFewRows ? 0.2 : 0.1);
}

void append(Notices& notices, const Notices& more) {
  notices.insert(notices.end(), more.begin(), more.end());
}

// An array of inputs, and one of as many labels.
std::pair<Tensor, Tensor> read_arrays(const Path& inputs, const Path& labels, const char* flag) {
  const Tensor x = data::read_array(inputs);
  if (labels.empty()) fail_file(inputs, "an array needs a file of its labels (", flag, ')');
  const Tensor y = data::read_array(labels);
  if (x.rank() == 0 || y.rank() == 0 || x.size(0) != y.size(0)) {
    fail_file(inputs, "it has shape ", x.shape(), " and ", labels.string(), " has ", y.shape(),
              ", expected a label for each example");
  }
  return {x, y};
}

data::TensorDataset read_sample_file(const DataFlags& flags, const Path& path, const Path& labels,
                                     const char* labels_flag, Notices& notices) {
  if (path.empty()) return data::to_dataset(data::synthetic_samples(kSyntheticSamples));
  if (is_array_file(path)) {
    const auto [x, y] = read_arrays(path, labels, labels_flag);
    return {as_sample_rows(x, data::kFeatureCount, path),
            as_sample_rows(y, data::kLabelCount, labels)};
  }
  data::SampleOptions options = flags.reading;
  options.label_file = labels;
  const data::SampleSet set = data::read_sample_set(path, options);
  if (set.samples.empty()) fail_file(path, "there are no samples");
  append(notices, set.notices);
  return data::to_dataset(set.samples);
}

Problem load_samples(const DataFlags& flags, std::uint64_t seed) {
  if (flags.encoding.task)
    fail(ErrorKind::kInvalidArgument, "--task applies to arrays, and to a table with --target");
  Notices notices;
  const data::SharedDataset all =
      read_sample_file(flags, flags.data, flags.reading.label_file, "--labels", notices);
  if (!flags.test.empty()) {
    const data::SharedDataset test =
        read_sample_file(flags, flags.test, flags.test_labels, "--test-labels", notices);
    return {{}, all, test, notices};
  }
  if (all->size() < 2) fail_file(flags.data, "one sample cannot be split for testing; give --test");
  const auto [train, test] = data::random_split(all->size(), test_share(flags, all->size()), seed);
  return {{}, data::Subset(all, train), data::Subset(all, test), notices};
}

data::Split choose_rows(const DataFlags& flags, const data::Table& table, std::size_t target,
                        std::optional<data::Task> task, std::uint64_t seed) {
  if (!flags.test.empty()) return {rows_with(table, target)};
  return data::split_rows(table, {table.names()[target], task}, test_share(flags, table.rows()),
                          seed);
}

void note_rows(Notices& notices, const data::Table& table, std::size_t target) {
  append(notices, table.notices);
  if (const std::int64_t empty = table.rows() - std::ssize(rows_with(table, target))) {
    notices.push_back(to_text(title_of(table), ": left out ", empty, " of ", table.rows(),
                              " rows, in which ", label_of(table, target), " is missing"));
  }
}

void note_columns(Notices& notices, const data::Table& table, const data::TableEncoding& encoding) {
  using Kind = data::ColumnEncoding::Kind;
  for (const auto& [kind, reason] :
       {std::pair(Kind::kIdentifier,
                  "like an identifier or a date (--numeric or --categorical keeps one)"),
        std::pair(Kind::kConstant, "constant")}) {
    std::vector<std::string> names;
    for (const data::ColumnEncoding& column : encoding.columns) {
      if (column.kind == kind) names.push_back(column.name);
    }
    if (names.empty()) continue;
    notices.push_back(to_text(title_of(table), ": dropped column", names.size() > 1 ? "s " : " ",
                              list_in_quotes(names), " as ", reason));
  }
}

void note_labels(Notices& notices, const data::Table& table, const data::TargetEncoding& target) {
  std::map<std::string, std::string> spellings;
  for (const std::string& label : target.labels) {
    const auto [first, is_new] = spellings.emplace(absl::AsciiStrToLower(label), label);
    if (is_new) continue;
    notices.push_back(to_text(title_of(table), ": the labels ",
                              list_in_quotes({first->second, label}),
                              " differ only by case, and count as two classes"));
    return;
  }
}

Problem load_table(const DataFlags& flags, std::uint64_t seed) {
  data::TableOptions options = flags.reading.table;
  TableHints hints;
  if (options.header != false && !is_any_number(flags.encoding.target)) {
    options.header = true;
    hints.column = flags.encoding.target;
  }
  const data::Table table = read_hinted_table(flags.data, options, hints);
  const std::size_t target = table.position_of(flags.encoding.target);
  const data::Split rows = choose_rows(flags, table, target, flags.encoding.task, seed);
  const data::TableEncoding encoding = data::fit_encoding(table, rows.train, flags.encoding);
  Notices notices;
  note_rows(notices, table, target);
  note_columns(notices, table, encoding);
  note_labels(notices, table, encoding.target);
  const data::SharedDataset train = data::to_dataset(encoding, table, rows.train);
  if (flags.test.empty())
    return {encoding, train, data::to_dataset(encoding, table, rows.test), notices};

  const data::Table test = data::read_table_like(encoding, flags.test, flags.reading.table);
  const std::optional<std::size_t> column = find_target(encoding, test);
  if (!column) fail_file(title_of(test), "it lacks the target, ", label_of(table, target));
  note_rows(notices, test, *column);
  append(notices, unknown_categories(encoding, test));
  return {encoding, train, data::to_dataset(encoding, test, rows_with(test, *column)), notices};
}

Problem load_arrays(const DataFlags& flags, std::uint64_t seed) {
  const std::pair arrays = read_arrays(flags.data, flags.reading.label_file, "--labels");
  const Tensor& x = arrays.first;
  const Tensor& y = arrays.second;
  std::optional<data::Task> task = flags.encoding.task;
  if (!task && x.shape() == Shape{x.size(0), data::kFeatureCount} &&
      y.shape() == Shape{x.size(0), data::kLabelCount})
    return load_samples(flags, seed);
  if (!task && ((x.rank() > 2 && !is_floating(y.dtype())) || y.size() > y.size(0)))
    task = data::Task::kClassification;

  const data::Table labels = label_table(y, flags.reading.label_file.string());
  const data::Split rows = choose_rows(flags, labels, 0, task, seed);
  const data::TargetEncoding target = fit_target(labels, 0, rows.train, task);
  const data::ArrayEncoding encoding = with_context(
      [&] { return flags.data; }, [&] { return fit_array_encoding(x, rows.train, target); });
  const auto examples = [&](const Tensor& inputs, const Path& path, const data::Table& table) {
    return data::TensorDataset(encode_array(encoding, inputs, path),
                               encode_target(target, table, 0, all_rows(table.rows())));
  };
  const data::SharedDataset all = examples(x, flags.data, labels);
  if (flags.test.empty())
    return {encoding, data::Subset(all, rows.train), data::Subset(all, rows.test)};
  const auto [test_x, test_y] = read_arrays(flags.test, flags.test_labels, "--test-labels");
  return {encoding, all, examples(test_x, flags.test, label_table(test_y, flags.test_labels))};
}

}  // namespace

std::int64_t Problem::outputs() const {
  return has_samples() ? data::kLabelCount : target_of(encoding).outputs();
}

Metric Problem::loss() const {
  if (has_samples()) return data::sample_loss;
  return target_of(encoding).task == data::Task::kRegression ? Metric(mse_loss)
                                                             : Metric(cross_entropy);
}

Metrics Problem::metrics() const {
  if (target_of(encoding).task == data::Task::kRegression) return {};
  return {{"accuracy", has_samples() ? data::outcome_accuracy : accuracy}};
}

Problem load_problem(const DataFlags& flags, std::uint64_t seed) {
  if (!flags.encoding.target.empty()) return load_table(flags, seed);
  return is_array_file(flags.data) ? load_arrays(flags, seed) : load_samples(flags, seed);
}

std::string fingerprint(const data::SharedDataset& examples) {
  uLong sum = 0;
  for (const auto& [input, target] : data::Loader(examples, {.prefetch = 0})) {
    for (const Tensor& part : {input, target}) {
      const std::vector<float> numbers = cast(part, DType::kF32).to_vector<float>();
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(numbers.data()),
                    numbers.size() * sizeof(float));
    }
  }
  return absl::StrFormat("%d rows with checksum %08x", examples->size(), sum);
}

}  // namespace reel::cli
