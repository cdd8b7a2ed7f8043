#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reel/training/tables/column_roles.h"
#include "reel/training/tables/encoding.h"

// The parts of fitting and applying an encoding that the `reel` command puts together.
namespace reel::internal {

using RowNumbers = std::span<const std::int64_t>;

inline constexpr std::size_t kMaxClasses = 1000;
inline constexpr std::int64_t kMaxEncodedWidth = 100'000;

// `fit_encoding`, for a table whose roles are known.
data::TableEncoding fit_columns(const data::Table& table, const TableRoles& roles, RowNumbers rows,
                                const data::EncodingOptions& options);

// The classes or the scaling of the targets of `rows`, none of which may be missing.
data::TargetEncoding fit_target(const data::Table& table, const TableRoles& roles, RowNumbers rows);

// i32 classes `[rows]`, or scaled f32 numbers `[rows, 1]`, on the CPU. Labels that are not among
// the classes are an error that names them.
Tensor encode_target(const data::TargetEncoding& target, const data::Table& table,
                     std::size_t column, RowNumbers rows,
                     const std::optional<data::Notation>& notation = {});

// The row numbers 0, 1, 2 and so on.
std::vector<std::int64_t> all_rows(std::int64_t count);
// The rows in which `column` is not missing. Throws kFile if there are none.
std::vector<std::int64_t> rows_with(const data::Table& table, std::size_t column);

// Gives a notice if `kept`, the rows that have a target, are not all the table's.
void note_rows_without_target(const data::Table& table, std::size_t target, RowNumbers kept,
                              const data::NoticeHandler& handler);

// `read_table_like`. Unless it `keeps_every_record`, it leaves out footers and empty rows.
data::Table read_later_table(const data::TableEncoding& encoding, const std::filesystem::path& path,
                             const data::TableOptions& options, bool keeps_every_record);

// The inputs of `rows`, each with the row of `targets` at the same place.
data::SharedDataset encode_inputs(const data::TableEncoding& encoding, const data::Table& table,
                                  RowNumbers rows, const Tensor& targets);

class ColumnReader;

// The inputs of the first `rows` rows, as f32 `[rows, inputs]` on the CPU.
Tensor encode_rows(const std::vector<ColumnReader>& readers, std::int64_t rows);
// Adds a notice to `table`, which is the reader's, for each way in which the column's cells are
// unlike those of training.
void note_surprises(const ColumnReader& reader, data::Table& table);

// Reads one example at a time of `[examples, ...]`, so that a mapped array is never copied whole.
class ExampleReader {
 public:
  // Throws kFile unless it holds real numbers.
  explicit ExampleReader(const Tensor& array);

  // They last until the next call. Throws kFile unless f32 can hold each as a finite number.
  std::span<double> operator()(std::int64_t row);

 private:
  Tensor array_;
  std::vector<double> values_;
};

// `inputs`, which are checked now and encoded a batch at a time, each with its row of `targets`.
data::SharedDataset encode_lazily(const data::ArrayEncoding& encoding, const Tensor& inputs,
                                  const Tensor& targets);

// `inputs` is `[examples, ...]`, of real numbers.
data::ArrayEncoding fit_array_encoding(const Tensor& inputs, RowNumbers rows,
                                       const data::TargetEncoding& target);

// A one-column table of labels `[examples]` or `[examples, 1]`, or of the classes of one-hot rows.
data::Table label_table(const Tensor& labels, const std::string& title);

}  // namespace reel::internal
