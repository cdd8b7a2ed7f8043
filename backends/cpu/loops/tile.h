#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "reel/core/ir/op.h"

// The instructions of elementwise programs: functions that apply one op to one tile of elements.
namespace reel::internal::cpu {

// Strides count elements. Along a row, a result's stride is 1, and an argument's is 1 or else 0 to
// repeat one element. Only a copy takes any other.
struct Tile {
  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  template <typename T>
  T* row(std::int64_t index) const {
    return reinterpret_cast<T*>(data) + index * row_stride;
  }
};

// Arguments that the op does not have are ignored. The result may be the very tile of an argument.
using TileFunction = void (*)(const Tile& result, const Tile& a, const Tile& b, const Tile& c,
                              std::int64_t rows, std::int64_t columns);

// Combines each row, or each column, of a tile that is not empty into one element of `result`.
using FoldFunction = void (*)(std::byte* result, const Tile& tile, std::int64_t rows,
                              std::int64_t columns);

struct TileOp {
  TileFunction map = nullptr;
  double nanoseconds = 0;  // Roughly, for one element.

  // Where the op is what a reduction combines with.
  FoldFunction fold_each_row = nullptr;
  FoldFunction fold_each_column = nullptr;
  // `fold_each_row` of the absolute values, as norms and the check of a gradient take them.
  FoldFunction fold_sizes_in_each_row = nullptr;
};

// By the dtype of the op's last argument.
struct TileOps : std::array<TileOp, kDTypeCount> {
  TileOp& operator[](DType dtype) { return at(static_cast<std::size_t>(dtype)); }
  const TileOp& operator[](DType dtype) const { return at(static_cast<std::size_t>(dtype)); }
};
using TileTable = OpTable<TileOps>;

void add_scalar_tiles(TileTable& table);
void add_special_tiles(TileTable& table);
void add_vector_tiles(TileTable& table);
void add_complex_tiles(TileTable& table);
TileOp cast_tile(DType from, DType to);
TileOp vector_cast_tile(DType from, DType to);  // Its `map` is null for most pairs.
TileOp copy_tile(DType dtype);

TileOp find_tile_op(const Op& op, DType last_argument, DType result);

}  // namespace reel::internal::cpu
