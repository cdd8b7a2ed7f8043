#pragma once

#include <cstdint>

#include "reel/core/ops/shaping.h"
#include "reel/training/nn/module.h"

namespace reel::nn {

// Merges the axes from `first` to `last`, both included: by default, all but the batch.
class Flatten : public Cloneable<Flatten> {
 public:
  explicit Flatten(std::int64_t first = 1, std::int64_t last = -1) : first_(first), last_(last) {}

  Tensor operator()(const Tensor& x) const {
    const LayerScope scope(*this);
    return flatten(x, first_, last_);
  }

 private:
  std::int64_t first_;
  std::int64_t last_;
};

}  // namespace reel::nn
