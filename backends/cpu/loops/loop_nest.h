#pragma once

#include <cstdint>
#include <numeric>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/loops/tile.h"

namespace reel::internal::cpu {

// Walks operands of one shape tile by tile. A block is all the tiles that go into one tile of the
// result: a single one, unless axes are reduced.
class LoopNest {
 public:
  struct Extent {
    std::int64_t rows;
    std::int64_t columns;
  };

  // The most elements of the result in one block of a reduction.
  static constexpr std::int64_t kLongestFold = 256;

  // The last operands are the results, whose stride along each of `reduced_axes` is 0. The shape
  // must not be empty.
  LoopNest(const LayoutRefs& operands, const Shape& reduced_axes);

  // Chooses tiles of at most `capacity` elements, and of at most `most_reduced` positions of a
  // reduced axis.
  void cut(std::int64_t capacity, std::int64_t most_reduced);

  bool reduces() const { return rows_.reduced || columns_.reduced; }
  bool folds_each_row() const { return columns_.reduced; }
  const Extent& full_tile() const { return tile_; }
  bool spans_columns() const { return tile_.columns == columns_.extent; }
  // What the columns of every tile are a multiple of.
  std::int64_t column_granule() const { return std::gcd(tile_.columns, columns_.extent); }
  std::int64_t blocks() const { return blocks_; }
  std::int64_t tiles_per_block() const { return tiles_per_block_; }

  // An operand's strides within a tile.
  Tile strides(std::size_t operand) const {
    return {nullptr, rows_.strides[operand], columns_.strides[operand]};
  }

  // Points `tiles`, one to an operand, at tile number `index` of a block, and returns its extent.
  Extent seek(Buffers buffers, std::int64_t block, std::int64_t index, Tile* tiles) const {
    for (std::size_t i = 0; i < item_sizes_.size(); ++i) tiles[i].data = buffers[i];
    return loops_.empty() ? tile_ : advance(block, index, tiles);
  }

 private:
  struct Axis {
    std::int64_t extent;
    bool reduced;
    Strides strides;  // One to an operand.
  };

  // Steps along an axis, by `span` positions at a time.
  struct Loop {
    Axis axis;
    std::int64_t span;
    std::int64_t count;
    std::int64_t Extent::* side;  // Which side of the tile the axis is, if either.
  };

  Axis take_innermost(bool reduced);
  void add_loop(const Axis& axis, std::int64_t span, std::int64_t Extent::* side);
  Extent advance(std::int64_t block, std::int64_t index, Tile* tiles) const;

  Extent tile_{};
  std::int64_t blocks_ = 1;
  std::int64_t tiles_per_block_ = 1;
  SmallVector<std::int8_t, 16> item_sizes_;
  SmallVector<Loop, 1> loops_;  // From the innermost out.
  SmallVector<Axis, 2> outer_;
  Axis rows_;
  Axis columns_;
};

}  // namespace reel::internal::cpu
