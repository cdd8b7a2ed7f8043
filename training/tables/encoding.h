#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "reel/training/data/dataset.h"
#include "reel/training/tables/table.h"

// How users' tables and arrays become a model's numbers. An encoding takes its means and categories
// from training rows alone, and is saved with the model. Faults in the data are kFile errors.
namespace reel::data {

// A number x becomes (x - mean) / deviation.
struct Scaling {
  double mean = 0;
  double deviation = 1;
};

// Whether a model predicts a class or a number.
enum class Task : std::uint8_t { kClassification, kRegression };

// What a model's outputs stand for.
struct TargetEncoding {
  Task task = Task::kClassification;
  std::vector<std::string> labels = {};  // Of the classes, in the order of the model's outputs.
  Scaling scaling = {};                  // For regression.

  // How many the model needs.
  std::int64_t outputs() const { return task == Task::kRegression ? 1 : std::ssize(labels); }
};

// How a column writes its quantities. Later tables must write them so too.
struct Notation {
  enum class Kind : std::uint8_t {
    kNumber,
    kDate,  // Read as days since 1970, in UTC.
    kTime,  // Read as seconds since midnight.
  };

  Kind kind = Kind::kNumber;
  std::string unit = {};   // Such as "%", "€" or "kg".
  std::string marks = {};  // Which of the point and the comma its numbers have in them.
  std::optional<DateOrder> date_order = {};  // Unset if no date depended on it.
};

// What one column of a table becomes.
struct ColumnEncoding {
  enum class Kind : std::uint8_t {
    kNumeric,      // One input, which is 0 where the cell is missing.
    kCategorical,  // An input to a category. A missing cell is the category "".
    kTarget,
    kIgnored,
    kIdentifier,
    kConstant,
  };

  std::string name = {};
  Kind kind = Kind::kIgnored;
  Scaling scaling = {};
  std::vector<std::string> categories = {};
  // Whether one more input is 1 for a number that is missing, or for any other category.
  bool has_other = false;
  // For a numeric column or target. With none, a cell may have any currency or a percent sign.
  std::optional<Notation> notation = {};
  double missing_share = 0;  // Of the training table's rows.

  // How many inputs it makes.
  std::int64_t inputs() const;
};

// What a whole table becomes, and how the training table was written.
struct TableEncoding {
  std::vector<ColumnEncoding> columns = {};  // One to each of the training table's.
  bool has_names = true;
  std::vector<std::string> missing_markers = {};
  TargetEncoding target = {};
  char decimal_mark = '.';
  bool default_missing = true;

  // How many inputs the model needs.
  std::int64_t inputs() const;
};

// Columns are given by name, or by number from 1.
struct EncodingOptions {
  std::string target = {};
  std::optional<Task> task = {};  // Unless given, text and a few whole numbers are classes.
  // These override what a column's cells suggest.
  std::vector<std::string> ignore = {};
  std::vector<std::string> numeric = {};
  std::vector<std::string> categorical = {};
  // A column's rarer categories share one input, and so do those that occur only once.
  std::int64_t max_categories = 100;
  // Is told of the rows and columns that are left out. Without one, notices go to stderr.
  NoticeHandler on_notice = {};
};

// Holds out a share of the rows that have a target, but no row whose class would then be unknown.
// Copies of a row stay on one side.
Split split_rows(const Table& table, const EncodingOptions& options, double test_share,
                 std::uint64_t seed = 0);

// Decides from the whole table what kind each column is, and fits it to `rows`, each of which must
// have a target.
TableEncoding fit_encoding(const Table& table, std::span<const std::int64_t> rows,
                           const EncodingOptions& options);

// Examples on the CPU, which are expanded a batch at a time. An input is f32 `[inputs]`, and a
// target an i32 class or a scaled f32 `[1]`. Columns are found by name if both this table and the
// training table have names, and otherwise by position.
SharedDataset to_dataset(const TableEncoding& encoding, const Table& table,
                         std::span<const std::int64_t> rows);

// The inputs of every row, as f32 `[rows, inputs]` on the CPU. The table needs no target.
Tensor encode(const TableEncoding& encoding, const Table& table);

// `read_table`, for a file of records to predict for, which has the training table's columns. Each
// record becomes a row, even one that is empty or looks like a footer.
Table read_table_like(const TableEncoding& encoding, const std::filesystem::path& path,
                      const TableOptions& options = {});

// What `reel train` makes of an array of examples.
struct ArrayEncoding {
  Shape shape = {};                    // Of one example, as it is stored.
  std::vector<Scaling> scalings = {};  // One to each column of a matrix, and otherwise one for all.
  TargetEncoding target = {};
};

// f32 on the CPU. Examples with two or three axes are images, and become `[channels, height,
// width]`: a last axis of up to 4, after a longer first one, is taken for the channels. Others
// become vectors.
Tensor encode(const ArrayEncoding& encoding, const Tensor& inputs);

// LocalSamples need no encoding.
struct SampleEncoding {};

// What a run's encoding.json holds.
using Encoding = std::variant<SampleEncoding, TableEncoding, ArrayEncoding>;

// As JSON. If saving fails, an earlier file stays whole.
void save_encoding(const Encoding& encoding, const std::filesystem::path& path);
Encoding load_encoding(const std::filesystem::path& path);

}  // namespace reel::data
