#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "reel/backends/cpu/products/product.h"
#include "reel/core/ops/quantized/block_format.h"

// The vector routines over quantised blocks. They take a row in runs of 256 weights, which is one
// block of a K format and eight of any other, so a row's last run may be short.
namespace reel::internal::cpu {

inline constexpr int kRun = 256;
inline constexpr int kMostGroups = 16;  // In a run.

// Some rows of a quantised matrix.
struct BlockMatrix {
  const std::uint8_t* data;
  std::int64_t rows;
  std::int64_t columns;  // In weights.
  std::int64_t stride;   // From one row to the next, in bytes.
  // The end of the whole tensor's bytes. A short run is read whole if that stays before this.
  const std::uint8_t* end;

  BlockMatrix some_rows(std::int64_t first, std::int64_t most) const {
    return {data + first * stride, std::min(most, rows - first), columns, stride, end};
  }
};

// Where decoded runs go. They may be cut into the panels of a product, which are whole vectors
// wide.
struct DecodedRuns {
  float* data;
  std::int64_t row_stride;
  std::int64_t panel_width = kRun;
  std::int64_t panel_stride = 0;
};

// A run of activations, rounded to 8 bits. Each array has an entry for each of the weights' groups.
struct alignas(64) RoundedRun {
  std::array<std::int8_t, kRun> codes;
  std::array<float, kMostGroups> scales;
  // The sum of the rounded activations, which the weights' offset multiplies.
  std::array<float, kMostGroups> sums;
  // What an integer dot product starts from, so that it ends without the bias of the weights'
  // codes.
  std::array<std::int32_t, kMostGroups> starts;
};

// Rounded rows of activations, in tiles of `tile_rows`. Within a tile, the rows' first runs come
// first, and then their second ones.
struct RoundedRows {
  RoundedRun* data;
  std::int64_t rows;
  std::int64_t runs;  // To a row.
  std::int64_t tile_rows;

  RoundedRun* first_run(std::int64_t row) const {
    return data + row / tile_rows * runs * tile_rows + row % tile_rows;
  }
};

// The routines of one format, for the instruction set in use.
struct BlockRoutines {
  static BlockRoutines of(const BlockFormat& format);

  // Writes one run of each row as f32.
  void (*decode)(const BlockMatrix& blocks, std::int64_t run, const DecodedRuns& to);
  // Rounds a row of `count` activations, of which any past that count as zeros.
  void (*round)(const float* x, std::int64_t count, const RoundedRows& to, std::int64_t row);

  // Both give the product of the activations with each row of weights. The first reads the blocks
  // as they lie, for each row of activations, and takes tiles of one row. The second unpacks them
  // once into a panel in the thread's scratch memory, and takes tiles of `tile_rows`.
  using Multiply = void (*)(const RoundedRows& x, const BlockMatrix& weights, Matrix<float> result);
  Multiply multiply_rows;
  Multiply multiply_tiles;
  std::int64_t tile_rows;
};

}  // namespace reel::internal::cpu
