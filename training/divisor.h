#pragma once

#include <cstdint>
#include <functional>

#include "reel/core/tensor/tensor.h"

// How the values that a loss or a metric gives for several batches make that of one whole batch.
namespace reel::internal {

inline std::int64_t row_count(const Tensor& input) { return input.rank() > 0 ? input.size(0) : 1; }

// What a loss or a metric gave for one batch.
struct BatchScore {
  Tensor value;
  std::int64_t rows = 0;
  // What `value` is a mean over. It is undefined if the function did not say, and then the rows
  // are.
  Tensor divisor = {};
  // Whether `value` is a sum, so that batches add up. Its divisor is then 1.
  bool is_sum = false;

  // How much the batch counts beside others, as a tensor of rank 0 and on the host.
  Tensor weight(DType dtype, Device device) const;
  double read_weight() const;
};

// Calls a loss or a metric on a batch of `rows`, and learns its divisor from the notes below.
BatchScore score_batch(std::int64_t rows, const std::function<Tensor()>& measure);

// What a loss says of its result, which each of these returns. A mean over a count that the shape
// gives, and a sum, count only if they are returned as they are, since `sum / n` is a mean. A mean
// over a tensor also counts for a function that scales it or adds to it, if that has no other loss.
Tensor as_mean_over(Tensor result, std::int64_t count);
Tensor as_mean_over(Tensor result, const Tensor& divisor);
Tensor as_sum(Tensor result);

// Adds up the scores of batches on the host.
struct ScoreTotal {
  void add(const BatchScore& score);
  double result() const { return sums > 0 ? weighted : weighted / weight; }

  double weighted = 0;
  double weight = 0;
  double sums = 0;  // How many of the scores were sums.
};

}  // namespace reel::internal
