#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "reel/training/tables/encoding.h"

// What each column of a training table is. The whole table decides that, so it cannot depend on
// which rows are held out.
namespace reel::internal {

struct ColumnRole {
  data::ColumnEncoding::Kind kind = data::ColumnEncoding::Kind::kIgnored;
  bool has_quantities = false;  // If not, its cells are categories or classes.
  std::optional<data::Notation> notation;
  bool by_value = false;  // Whether "3.0" and "3" are one category, as they are among numbers.
  double missing_share = 0;
};

struct TableRoles {
  data::Task task() const {
    return columns[target].has_quantities ? data::Task::kRegression : data::Task::kClassification;
  }

  std::size_t target = 0;
  std::vector<std::int64_t> rows;  // Those that have a target.
  std::vector<ColumnRole> columns;
};

// A run that release 1.0.0 began can resume only with the roles that it gave.
enum class Rules : std::uint8_t { kCurrent, kRelease1 };

TableRoles find_roles(const data::Table& table, const data::EncodingOptions& options,
                      Rules rules = Rules::kCurrent);

}  // namespace reel::internal
