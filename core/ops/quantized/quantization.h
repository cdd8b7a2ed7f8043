#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>

#include "reel/core/tensor/tensor.h"

// Weights that stay as a file stores them: in GGUF's quantised blocks, or in half precision.
namespace reel {

// The block formats of GGUF, with the numbers that it gives them. A block of the first five holds
// 32 weights, and one of the K formats 256.
// NOLINTBEGIN(readability-identifier-naming)
enum class Quantization : std::uint8_t {
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ2_K = 10,
  kQ3_K = 11,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
};
// NOLINTEND(readability-identifier-naming)

// Writes its name, such as "Q4_K".
std::ostream& operator<<(std::ostream& out, Quantization format);

// A tensor as it is stored. With a format, `data` is u8, and its last axis holds whole blocks of
// that format. Without one it is an ordinary tensor.
struct StoredTensor {
  Tensor data;
  std::optional<Quantization> format = {};

  // The shape of the values that it stands for.
  Shape shape() const;
};

// Rounds finite numbers to blocks along the last axis, whose extent must be a multiple of 32. The
// format is Q8_0 or Q4_0. It reads the values on the host, and so cannot be traced.
StoredTensor quantize(const Tensor& x, Quantization format);

// The values, in f32. Those of blocks are exactly what the format defines.
Tensor dequantize(const StoredTensor& stored);

// Those rows of a matrix, in f32, and no other row is decoded. Indices `[...]` give
// `[..., columns]`. One that is negative, or past the last row, is a kIndex error.
Tensor take_rows(const StoredTensor& table, const Tensor& indices);

// For `linear` with a stored weight.
struct StoredLinearOptions {
  // Whether the CPU may round an f32 input to 8 bits, and multiply it by the blocks as integers.
  // Each run of 32 numbers along the last axis then becomes the nearest multiples of its largest
  // magnitude over 127, with ties to even. A row that has a NaN or an infinity gives NaN.
  bool round_activations = true;
};

// `linear(x, dequantize(weight), bias)` in the dtype of `x`, with no copy of the weight. Gradients
// reach `x` as they would if nothing were rounded, and never reach blocks.
Tensor linear(const Tensor& x, const StoredTensor& weight, const Tensor& bias = {},
              const StoredLinearOptions& options = {});

}  // namespace reel
