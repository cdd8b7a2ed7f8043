#pragma once

#include "reel/backends/vulkan/kernels/contraction.h"

namespace reel::internal::vulkan {

// The part of a contraction's result that one workgroup makes.
struct Tile {
  int rows;
  int columns;
  int depth;  // How much of it goes through shared memory at a time.
  // The part that one thread holds. With cooperative matrices it is that of one subgroup.
  int held_rows;
  int held_columns;
};

// A way to compute a contraction. Each sum is taken in the order of the depth, so the tile has no
// bearing on the bits, and the other two have.
struct Method {
  Tile tile;
  const MatrixShape* matrices;  // Null for the plain kernel.
  std::int64_t splits;          // How many workgroups share the depth.

  std::int64_t threads(const Features& features) const;
  std::int64_t shared_bytes(DType summed, const Features& features) const;
};

// Every split but the last is a multiple of this, and so is every tile's depth a divisor of it.
inline constexpr int kSplitGranule = 32;

// Where the depth is split, `finish` takes the sums of each split in turn, `stride` apart.
void add_tiles(LaunchList& list, const Contraction& part, const Method& method,
               const Finish& finish, std::int64_t stride);

}  // namespace reel::internal::vulkan
