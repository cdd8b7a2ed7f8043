#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "reel/training/tables/encoding_steps.h"

namespace reel::internal {

// A column with no more values than this may hold grades or classes, however they are written.
inline constexpr std::int64_t kFewValues = 20;

using CellCounts = absl::flat_hash_map<std::string_view, std::int64_t>;

// How often each cell that is not missing occurs. With `by_value`, "3.0" counts as "3". The keys
// refer to the table's text.
CellCounts count_cells(const data::Table& table, std::size_t column, RowNumbers rows,
                       bool by_value);

// What some rows of one column hold.
struct ColumnSummary {
  ColumnSummary(const data::Table& table, std::size_t column, RowNumbers rows);

  // True too if a few cells are not quantities, which are then likelier faults than categories.
  bool has_quantities() const;

  data::Notation notation;   // That which reads the most cells.
  std::int64_t present = 0;  // Cells that are not missing.
  std::int64_t distinct = 0;
  std::int64_t words = 0;  // Cells that the notation does not read.
  std::int64_t distinct_words = 0;
  std::int64_t near_misses = 0;  // Words that are numbers with another unit or decimal mark.
  bool has_leading_zeros = false;
  // These are of the numbers, whatever their units.
  bool is_whole = true;
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
};

}  // namespace reel::internal
