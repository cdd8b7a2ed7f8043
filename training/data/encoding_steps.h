#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reel/training/data/encoding.h"

// The parts of fitting and applying an encoding that the `reel` command puts together.
namespace reel::internal {

using RowNumbers = std::span<const std::int64_t>;

inline constexpr std::size_t kMaxClasses = 1000;
inline constexpr std::int64_t kMaxEncodedWidth = 100'000;

// Unless `task` is given, text and a few whole numbers are classes. No cell may be missing.
data::TargetEncoding fit_target(const data::Table& table, std::size_t column, RowNumbers rows,
                                std::optional<data::Task> task = {});

// i32 classes `[rows]`, or scaled f32 numbers `[rows, 1]`, on the CPU. Labels that are not among
// the classes are an error that names them.
Tensor encode_target(const data::TargetEncoding& target, const data::Table& table,
                     std::size_t column, RowNumbers rows);

// 0, 1, 2 and so on, and those in which `column` is not missing.
std::vector<std::int64_t> all_rows(std::int64_t count);
std::vector<std::int64_t> rows_with(const data::Table& table, std::size_t column);

// Where `table` has the target, if it does.
std::optional<std::size_t> find_target(const data::TableEncoding& encoding,
                                       const data::Table& table);

// The inputs of `rows`, each with the row of `targets` at the same place.
data::SharedDataset encode_inputs(const data::TableEncoding& encoding, const data::Table& table,
                                  RowNumbers rows, const Tensor& targets);

// A notice for each column in which `table` has categories that have no input of their own.
std::vector<std::string> unknown_categories(const data::TableEncoding& encoding,
                                            const data::Table& table);

// `inputs` is `[examples, ...]`, of real numbers.
data::ArrayEncoding fit_array_encoding(const Tensor& inputs, RowNumbers rows,
                                       const data::TargetEncoding& target);

// A one-column table of labels `[examples]` or `[examples, 1]`, or of the classes of one-hot rows.
data::Table label_table(const Tensor& labels, const std::string& title);

}  // namespace reel::internal
