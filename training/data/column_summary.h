#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "reel/training/data/encoding_steps.h"

namespace reel::internal {

// The mean and deviation of a stream of numbers, by Welford's method.
class Moments {
 public:
  void add(double x) {
    const double step = x - mean_;
    mean_ += step / ++count_;
    squares_ += step * (x - mean_);
  }

  bool is_constant() const { return !(squares_ > 0); }
  data::Scaling scaling() const {
    return {mean_, is_constant() ? 1 : std::sqrt(squares_ / count_)};
  }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

inline float scaled(double x, const data::Scaling& scaling) {
  return static_cast<float>((x - scaling.mean) / scaling.deviation);
}

// What some rows of one column hold. It refers to the table's text.
struct ColumnSummary {
  ColumnSummary(const data::Table& table, std::size_t column, RowNumbers rows);

  // True too if a few cells are not numbers, which are then likelier faults than categories.
  bool is_numeric() const;

  absl::flat_hash_map<std::string_view, std::int64_t> counts;  // Of the cells that are not missing.
  std::int64_t present = 0;
  std::int64_t missing = 0;
  std::int64_t words = 0;  // Cells that are not numbers.
  std::int64_t distinct_words = 0;
  bool is_whole = true;  // Whether all its numbers are.
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
};

// What to do about a word in a column of numbers.
inline constexpr std::string_view kNumberAdvice =
    "; if it stands for a missing value say so (--missing), or train with the column as text "
    "(--categorical) or without it (--ignore)";

// Of the cells that are not missing, each of which must be a number.
Moments moments_of(const data::Table& table, std::size_t column, RowNumbers rows,
                   std::string_view advice);

}  // namespace reel::internal
