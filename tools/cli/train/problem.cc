#include "reel/tools/cli/train/problem.h"

#include <exception>
#include <functional>

#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/training/tables/column_reader.h"
#include "reel/training/tables/encoders/holdout.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"

namespace reel::cli {
namespace {

using namespace internal;
using Notices = std::vector<std::string>;
using Path = std::filesystem::path;
using Rows = std::vector<std::int64_t>;

constexpr std::int64_t kSyntheticSamples = 20'000;
constexpr std::int64_t kFewRows = 5000;

// How to divide and encode the data.
struct Approach {
  std::uint64_t seed = 0;
  bool with_validation = false;
  Rules rules = Rules::kCurrent;
  std::optional<data::TableEncoding> encoding;  // To use in place of a new one.
};

// Makes a problem of files that have been read already, since a pipe can be read only once.
using MakeProblem = std::function<Problem(const Approach&)>;

struct Division {
  Rows train;
  Rows test;
  Rows validation;
};

bool groups_copies(const DataFlags& flags, const Approach& approach) {
  return approach.rules == Rules::kCurrent && !flags.data.empty() &&
         (flags.test.empty() || approach.with_validation);
}

// Divides `rows`, which are among `total`. With --test, none of them are for testing.
Division divide(const DataFlags& flags, const Approach& approach, const Holdout& holdout, Rows rows,
                std::int64_t total) {
  const double usual_share = total < kFewRows ? 0.2 : 0.1;
  Division division{std::move(rows)};
  const auto take = [&](double share, std::uint64_t seed, const char* purpose) {
    data::Split split = holdout(division.train, share, seed);
    if (split.test.empty())
      fail_file(flags.data,
                "there are too few rows, or too few of each class, to hold any out for ", purpose);
    division.train = std::move(split.train);
    return std::move(split.test);
  };
  if (flags.test.empty()) {
    division.test = take(flags.holdout.value_or(usual_share), approach.seed,
                         "testing; give a test file (--test), or another target");
  }
  if (approach.with_validation)
    division.validation =
        take(usual_share, approach.seed + 1, "validation; train without --patience");
  return division;
}

// `pick` gives the examples of some rows. A `test` set takes the place of the division's.
Problem assemble(const data::Encoding& encoding, const Division& rows,
                 const std::function<data::SharedDataset(const Rows&)>& pick,
                 const std::optional<data::SharedDataset>& test) {
  Problem problem{encoding, pick(rows.train), test ? *test : pick(rows.test)};
  if (!rows.validation.empty()) problem.validation = pick(rows.validation);
  return problem;
}

data::SharedDataset some_of(const data::SharedDataset& all, const Rows& rows) {
  return std::ssize(rows) == all->size() ? all : data::Subset(all, rows);
}

data::NoticeHandler kept_in(Notices& notices) {
  return [&notices](const std::string& notice) { notices.push_back(notice); };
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

data::Batch as_batch(const std::vector<data::LocalSample>& samples) {
  return {data::to_input_tensor(samples), data::to_target_tensor(samples)};
}

data::Batch read_sample_file(const DataFlags& flags, const Path& path, const Path& labels,
                             const char* labels_flag) {
  if (path.empty()) return as_batch(data::synthetic_samples(kSyntheticSamples));
  if (is_array_file(path)) {
    const auto [x, y] = read_arrays(path, labels, labels_flag);
    return {as_sample_rows(x, data::kFeatureCount, path),
            as_sample_rows(y, data::kLabelCount, labels)};
  }
  data::SampleOptions options = flags.reading;
  options.label_file = labels;
  const data::SampleSet set = data::read_sample_set(path, options);
  if (set.samples.empty()) fail_file(path, "there are no samples");
  return as_batch(set.samples);
}

MakeProblem load_samples(const DataFlags& flags) {
  if (flags.encoding.task)
    fail(ErrorKind::kInvalidArgument, "--task applies to arrays, and to a table with --target");
  const data::Batch whole =
      read_sample_file(flags, flags.data, flags.reading.label_file, "--labels");
  const data::SharedDataset all = data::TensorDataset(whole.input, whole.target);
  std::optional<data::SharedDataset> test;
  if (!flags.test.empty()) {
    const auto [x, y] = read_sample_file(flags, flags.test, flags.test_labels, "--test-labels");
    test = data::TensorDataset(x, y);
  }
  if (!test && all->size() < 2)
    fail_file(flags.data, "one sample cannot be split for testing; give --test");
  return [&flags, whole, all, test](const Approach& approach) {
    const Rows rows = all_rows(all->size());
    Holdout holdout;
    if (groups_copies(flags, approach)) holdout.copies = find_copies(whole.input, whole.target);
    return assemble(
        {}, divide(flags, approach, holdout, rows, all->size()),
        [&](const Rows& some) { return some_of(all, some); }, test);
  };
}

data::SharedDataset read_test_table(const DataFlags& flags, const data::TableEncoding& encoding) {
  const data::TableOptions& options = flags.reading.table;
  const data::Table table =
      read_later_table(encoding, flags.test, options, /*keeps_every_record=*/false);
  const ColumnReader target = target_reader(encoding, table);
  Rows rows = all_rows(table.rows());
  std::erase_if(rows, [&](std::int64_t row) { return target.is_missing(row); });
  if (rows.empty()) fail_file(title_of(table), label_of(table, target.place()), " has no values");
  note_rows_without_target(table, target.place(), rows, options.on_notice);
  return data::to_dataset(encoding, table, rows);
}

MakeProblem load_table(const DataFlags& flags) {
  data::TableOptions options = flags.reading.table;
  TableHints hints;
  if (options.header != false && !is_any_number(flags.encoding.target)) {
    options.header = true;
    hints.column = flags.encoding.target;
  }
  return [&flags, table = read_hinted_table(flags.data, options, hints)](const Approach& approach) {
    const TableRoles roles = find_roles(table, flags.encoding, approach.rules);
    note_rows_without_target(table, roles.target, roles.rows, flags.encoding.on_notice);
    const Holdout holdout = holdout_of(table, roles, groups_copies(flags, approach));
    const Division rows = divide(flags, approach, holdout, roles.rows, table.rows());
    const data::TableEncoding encoding =
        approach.encoding ? *approach.encoding
                          : fit_columns(table, roles, rows.train, flags.encoding);
    std::optional<data::SharedDataset> test;
    if (!flags.test.empty()) test = read_test_table(flags, encoding);
    return assemble(
        encoding, rows, [&](const Rows& some) { return data::to_dataset(encoding, table, some); },
        test);
  };
}

Problem array_problem(const DataFlags& flags, const Approach& approach, const Tensor& x,
                      const Tensor& y) {
  std::optional<data::Task> task = flags.encoding.task;
  if (!task && ((x.rank() > 2 && !is_floating(y.dtype())) || y.size() > y.size(0)))
    task = data::Task::kClassification;
  const data::Table labels = label_table(y, flags.reading.label_file.string());
  const TableRoles roles = find_roles(labels, {.target = "1", .task = task});
  Holdout holdout = holdout_of(labels, roles, /*keeps_copies_together=*/false);
  if (groups_copies(flags, approach))
    holdout.copies = in_file(flags.data, [&] { return find_copies(x, y); });
  const Division rows = divide(flags, approach, holdout, roles.rows, labels.rows());

  const data::TargetEncoding target = fit_target(labels, roles, rows.train);
  const data::ArrayEncoding encoding =
      in_file(flags.data, [&] { return fit_array_encoding(x, rows.train, target); });
  const auto examples = [&](const Tensor& inputs, const Path& path, const data::Table& table) {
    const Tensor targets = encode_target(target, table, 0, all_rows(table.rows()));
    return in_file(path, [&] { return encode_lazily(encoding, inputs, targets); });
  };
  const data::SharedDataset all = examples(x, flags.data, labels);
  std::optional<data::SharedDataset> test;
  if (!flags.test.empty()) {
    const auto [test_x, test_y] = read_arrays(flags.test, flags.test_labels, "--test-labels");
    test = examples(test_x, flags.test, label_table(test_y, flags.test_labels));
  }
  return assemble(encoding, rows, [&](const Rows& some) { return some_of(all, some); }, test);
}

MakeProblem load_files(const DataFlags& flags) {
  if (!flags.encoding.target.empty()) return load_table(flags);
  if (!is_array_file(flags.data)) return load_samples(flags);
  const std::pair arrays = read_arrays(flags.data, flags.reading.label_file, "--labels");
  const std::int64_t count = arrays.first.size(0);
  if (!flags.encoding.task && arrays.first.shape() == Shape{count, data::kFeatureCount} &&
      arrays.second.shape() == Shape{count, data::kLabelCount})
    return load_samples(flags);
  return [&flags, arrays](const Approach& approach) {
    return array_problem(flags, approach, arrays.first, arrays.second);
  };
}

// The ways in which release 1.0.0 may have made the problem of a run, the surest first.
std::vector<Approach> earlier_approaches(const EarlierRun& earlier, std::uint64_t seed) {
  std::vector<Approach> approaches = {{.seed = seed, .rules = Rules::kRelease1}};
  if (!std::filesystem::exists(earlier.encoding_file)) return approaches;
  const data::Encoding stored = data::load_encoding(earlier.encoding_file);
  if (const auto* table = std::get_if<data::TableEncoding>(&stored))
    approaches.insert(approaches.begin(),
                      {.seed = seed, .rules = Rules::kRelease1, .encoding = *table});
  return approaches;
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
  return {{"accuracy", has_samples() ? Metric(data::outcome_accuracy) : Metric(accuracy)}};
}

Problem load_problem(const DataFlags& flags, std::uint64_t seed, bool with_validation,
                     const std::optional<EarlierRun>& earlier) {
  Notices notices;
  DataFlags noting = flags;
  noting.reading.table.on_notice = noting.encoding.on_notice = kept_in(notices);
  const MakeProblem make = load_files(noting);
  const std::size_t of_reading = notices.size();

  std::exception_ptr first_error;
  const auto attempt = [&](const Approach& approach) -> std::optional<Problem> {
    notices.resize(of_reading);
    try {
      Problem problem = make(approach);
      problem.notices = notices;
      return problem;
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
      return std::nullopt;
    }
  };
  const auto is_wanted = [&](const std::optional<Problem>& problem) {
    return problem && (!earlier || fingerprint(problem->train) == earlier->training_data);
  };
  const std::optional<Problem> current = attempt({seed, with_validation});
  if (earlier && !is_wanted(current)) {
    for (const Approach& approach : earlier_approaches(*earlier, seed)) {
      std::optional<Problem> problem = attempt(approach);
      if (!problem || !is_wanted(problem)) continue;
      problem->notices.emplace_back(
          "the checkpoint has the split and the columns of release 1.0.0, so the run keeps them");
      return *problem;
    }
  }
  if (!current) std::rethrow_exception(first_error);
  return *current;
}

std::string fingerprint(const data::SharedDataset& examples) {
  Checksum sum;
  for (const auto& [input, target] : data::Loader(examples, {.prefetch = 0})) {
    for (const Tensor& part : {input, target}) sum.add(bytes_of(cast(part, DType::kF32), "train"));
  }
  return to_text(examples->size(), " rows with checksum ", sum.text());
}

}  // namespace reel::cli
