#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "reel/training/tables/column_roles.h"
#include "reel/training/tables/encoding_steps.h"

// Chooses the rows to hold out of training.
namespace reel::internal {

// A number for each row, which is the same for cells that are the same.
using ColumnValues = std::function<std::vector<double>(std::size_t column)>;

// A key for each row, which only its copies share. Of the `columns`, the first `inputs` are inputs.
// It is empty if rows are equal only by chance, as they are where the inputs have few combinations.
std::vector<std::uint64_t> find_copies(std::size_t inputs, std::size_t columns,
                                       const ColumnValues& values);

// The same for arrays, whose first axis is the examples. It reads them from front to back.
std::vector<std::uint64_t> find_copies(const Tensor& inputs, const Tensor& targets);

struct Holdout {
  // Holds out a share of `rows`, or none if too few can be spared. Both sides are sorted.
  data::Split operator()(RowNumbers rows, double share, std::uint64_t seed) const;

  // Each of these is empty, or has an entry for every row of the data.
  std::vector<std::uint64_t> copies;  // Rows with one key stay on one side.
  std::vector<double> targets;
  // Whether training must keep a row of every target. Otherwise it keeps two that differ.
  bool has_classes = false;
};

// For a table's rows. With `keeps_copies_together` off, each row goes its own way.
Holdout holdout_of(const data::Table& table, const TableRoles& roles, bool keeps_copies_together);

}  // namespace reel::internal
