#pragma once

#include <vector>

#include "reel/graph/trace/compile.h"
#include "reel/training/parallel/process_group.h"

namespace reel::internal {

// Sums many tensors over the ranks in a few long messages.
class Buckets {
 public:
  Buckets();

  // The sum over the ranks of `weight` times each tensor. Halves are summed in f32.
  std::vector<Tensor> weighted_sum(const ProcessGroup& group, const std::vector<Tensor>& tensors,
                                   double weight) const;

 private:
  Compiled<std::vector<Tensor>(std::vector<Tensor>, Tensor)> pack_;
};

}  // namespace reel::internal
