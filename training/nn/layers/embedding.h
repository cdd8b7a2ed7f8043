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

// How EmbeddingBag combines the rows of a bag.
enum class BagMode : std::uint8_t { kSum, kMean, kMax };

// For EmbeddingBag.
struct EmbeddingBagOptions {
  BagMode mode = BagMode::kMean;
  // A row that starts at zero, and is left out of every bag.
  std::optional<std::int64_t> padding_index = {};
};

// An Embedding that gives one row for each bag of indices, and zeros for an empty bag.
class EmbeddingBag : public Cloneable<EmbeddingBag> {
 public:
  EmbeddingBag(std::int64_t count, std::int64_t width, const EmbeddingBagOptions& options = {});

  // The indices are `[bags, length]`, or else one list in which each bag starts at its offset.
  // `weights`, which are for kSum, have their shape.
  Tensor operator()(const Tensor& indices, const Tensor& offsets = {},
                    const Tensor& weights = {}) const;

  const Variable& weight() const { return weight_; }  // [count, width]

 private:
  Variable weight_;
  std::optional<std::int64_t> padding_index_;
  BagMode mode_;
};

}  // namespace reel::nn
