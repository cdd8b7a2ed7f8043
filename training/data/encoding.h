#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "reel/training/data/dataset.h"
#include "reel/training/data/table.h"

// How users' tables and arrays become a model's numbers. An encoding is fitted on training rows
// alone, and is saved with the model. Faults in the data are kFile errors.
namespace reel::data {

inline constexpr std::size_t kMaxClasses = 1000;
inline constexpr std::int64_t kMaxEncodedWidth = 100'000;

using Rows = std::span<const std::int64_t>;

// A number x becomes (x - mean) / deviation.
struct Scaling {
  double mean = 0;
  double deviation = 1;
};

enum class Task : std::uint8_t { kClassification, kRegression };

struct TargetEncoding {
  Task task = Task::kClassification;
  std::vector<std::string> labels;  // Of the classes, in the order of the model's outputs.
  Scaling scaling;                  // For regression.

  std::int64_t outputs() const { return task == Task::kRegression ? 1 : std::ssize(labels); }
};

// Unless `task` is given, text and a few whole numbers are classes. No cell may be missing.
TargetEncoding fit_target(const Table& table, std::size_t column, Rows rows,
                          std::optional<Task> task = {});

// i32 classes `[rows]`, or scaled f32 numbers `[rows, 1]`, on the CPU. Labels that are not among
// the classes are an error that names them.
Tensor encode_target(const TargetEncoding& target, const Table& table, std::size_t column,
                     Rows rows);

// Holds out a share of the rows that have a target, but no row whose class would then be unknown.
Split split_rows(const Table& table, std::size_t column, double test_share, std::uint64_t seed,
                 std::optional<Task> task = {});

// The rows in which `column` is not missing.
std::vector<std::int64_t> rows_with(const Table& table, std::size_t column);

struct ColumnEncoding {
  enum class Kind : std::uint8_t {
    kNumeric,      // One input, which is 0 where the cell is missing.
    kCategorical,  // An input to a category. A missing cell is the category "".
    kTarget,
    kIgnored,
    kIdentifier,
    kConstant,
  };

  std::string name;
  Kind kind = Kind::kIgnored;
  Scaling scaling;
  std::vector<std::string> categories;
  // Whether one more input is 1 for a number that is missing, or for any other category.
  bool has_other = false;

  std::int64_t width() const;
};

struct TableEncoding {
  std::vector<ColumnEncoding> columns;  // One to each of the training table's.
  bool has_names = true;
  std::vector<std::string> missing_markers;
  TargetEncoding target;
  char decimal_mark = '.';

  std::int64_t width() const;
};

// Columns are given by name, or by number from 1.
struct EncodingOptions {
  std::string target;
  std::optional<Task> task;
  // These override what a column's cells suggest.
  std::vector<std::string> ignore;
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  // A column's rarer categories share one input, and so do those that occur only once.
  std::int64_t max_categories = 100;
};

TableEncoding fit_encoding(const Table& table, Rows rows, const EncodingOptions& options);

// Where `table` has the target, if it does. Columns are found by name if both it and the training
// table have names, and otherwise by position, with or without the target.
std::optional<std::size_t> find_target(const TableEncoding& encoding, const Table& table);

// Inputs of f32 `[width]` on the CPU, which are expanded a batch at a time. Without `targets`, the
// target of each example is its row.
SharedDataset encode(const TableEncoding& encoding, const Table& table, Rows rows,
                     const Tensor& targets = {});

// A notice for each column in which `table` has categories that have no input of their own.
std::vector<std::string> unknown_categories(const TableEncoding& encoding, const Table& table);

struct ArrayEncoding {
  Shape shape;                    // Of one example, as it is stored.
  std::vector<Scaling> scalings;  // One to each column of a matrix, and otherwise one for all.
  TargetEncoding target;
};

// `inputs` is `[examples, ...]`, of real numbers.
ArrayEncoding fit_encoding(const Tensor& inputs, Rows rows, const TargetEncoding& target);

// f32 on the CPU. Examples with two or three axes are images, and become `[channels, height,
// width]`: a last axis of up to 4, after a longer first one, is taken for the channels. Others
// become vectors.
Tensor encode(const ArrayEncoding& encoding, const Tensor& inputs);

// A one-column table of labels `[examples]` or `[examples, 1]`, or of the classes of one-hot rows.
Table label_table(const Tensor& labels, const std::string& title);

// LocalSamples need no encoding.
struct SampleEncoding {};

using Encoding = std::variant<SampleEncoding, TableEncoding, ArrayEncoding>;

// As JSON. If saving fails, an earlier file stays whole.
void save_encoding(const Encoding& encoding, const std::filesystem::path& path);
Encoding load_encoding(const std::filesystem::path& path);

}  // namespace reel::data
