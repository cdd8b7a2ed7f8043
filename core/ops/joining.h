#pragma once

#include <cstdint>
#include <vector>

#include "reel/core/tensor/scalar.h"
#include "reel/core/tensor/tensor.h"

// Ops that make a tensor from copies of others.
namespace reel {

// Joins tensors along an axis that they have, or along a new one.
Tensor concat(const std::vector<Tensor>& parts, std::int64_t axis = 0);
Tensor stack(const std::vector<Tensor>& parts, std::int64_t axis = 0);

// How many positions `pad` adds at the two ends of an axis.
struct PadWidth {
  std::int64_t before;
  std::int64_t after;
};

// What NumPy's modes of these names put before and after `a b c`.
enum class PadMode : std::uint8_t {
  kEdge,       // a a | a b c | c c
  kReflect,    // c b | a b c | b a
  kSymmetric,  // b a | a b c | c b
  kWrap,       // b c | a b c | a b
};

// `widths` has an entry for each axis from the first on, as in NumPy, or one for them all.
Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, Scalar value = 0);
Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, PadMode mode);

// For `pad_sequence`.
struct PadSequenceOptions {
  Scalar value = 0;
  // The common length is rounded up to a multiple of this, so that few plans serve all batches.
  std::int64_t multiple = 1;
};

// Stacks tensors `[length, ...]` as `[batch, length, ...]`, each padded at its end to the longest.
Tensor pad_sequence(const std::vector<Tensor>& sequences, const PadSequenceOptions& options = {});

// Moves the elements `shift` positions on, in the flattened tensor or along `axis`. Those that pass
// the end come back at the start.
Tensor roll(const Tensor& x, std::int64_t shift);
Tensor roll(const Tensor& x, std::int64_t shift, std::int64_t axis);

// The whole tensor over and over. The last count is for the last axis.
Tensor tile(const Tensor& x, const Shape& counts);

// Each position along `axis`, `count` times in a row.
Tensor repeat(const Tensor& x, std::int64_t count, std::int64_t axis);

}  // namespace reel
