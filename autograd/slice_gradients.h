#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reel/autograd/path.h"

namespace reel::internal {

// Gathers the gradients of a tensor's slices, and joins them. Padding each with zeros would make a
// loop over the rows of a tensor quadratic.
class SliceGradients {
 public:
  // Takes the gradient of an entry's result if it is a slice with no gaps, and says whether it did.
  bool hold(const Entry& entry, const Tensor& gradient);
  // Adds what it holds for the results of `origin` to their derivatives.
  void deliver(const Origin& origin, Path& path);

 private:
  struct Piece {
    const Entry* slice;
    Tensor gradient;
  };

  absl::flat_hash_map<const Origin*, std::vector<Piece>> pieces_;
};

}  // namespace reel::internal
