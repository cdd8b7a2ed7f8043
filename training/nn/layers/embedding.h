#pragma once

#include <cstdint>
#include <optional>

#include "reel/training/nn/module.h"

namespace reel::nn {

// For Embedding.
struct EmbeddingOptions {
  // A row that starts at zero and gets no gradient.
  std::optional<std::int64_t> padding_index = {};
};

// A table of `count` rows, which start standard normal. Indices `[...]` give `[..., width]`.
// One that is negative, or `count` or more, is a kIndex error.
class Embedding : public Cloneable<Embedding> {
 public:
  Embedding(std::int64_t count, std::int64_t width, const EmbeddingOptions& options = {});

  Tensor operator()(const Tensor& indices) const;

  const Variable& weight() const { return weight_; }  // [count, width]

 private:
  Variable weight_;
  std::optional<std::int64_t> padding_index_;
};

}  // namespace reel::nn
