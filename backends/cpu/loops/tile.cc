#include "reel/backends/cpu/loops/tile.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "reel/backends/cpu/isa.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

template <std::size_t kBytes>
void copy(const Tile& result, const Tile& a, const Tile& /*b*/, const Tile& /*c*/,
          std::int64_t rows, std::int64_t columns) {
  using Item = std::array<std::byte, kBytes>;
  const std::int64_t to_stride = result.column_stride;
  const std::int64_t from_stride = a.column_stride;
  // A few scattered columns, such as the colours of an image, are quicker to go down.
  if (columns <= 4 && rows > columns && from_stride > 1) {
    for (std::int64_t i = 0; i < columns; ++i)
      copy<kBytes>({result.data + i * to_stride * kBytes, 0, result.row_stride},
                   {a.data + i * from_stride * kBytes, 0, a.row_stride}, a, a, 1, rows);
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    Item* to = result.row<Item>(row);
    const Item* from = a.row<Item>(row);
    if (to_stride == 1 && from_stride == 1) {
      std::memmove(to, from, columns * kBytes);
    } else if (to_stride == 1 && from_stride == 0) {
      std::fill_n(to, columns, Item(*from));
    } else {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < columns; ++i) to[i * to_stride] = from[i * from_stride];
    }
  }
}

}  // namespace

TileOp copy_tile(DType dtype) {
  constexpr std::array<TileFunction, 5> kBySize = {copy<1>, copy<2>, copy<4>, copy<8>, copy<16>};
  return {kBySize.at(std::countr_zero(static_cast<unsigned>(item_size(dtype)))), 0.1};
}

TileOp find_tile_op(const Op& op, DType last_argument, DType result) {
  const TileTable& tiles = once_per_isa([] {
    auto* table = new TileTable;
    add_scalar_tiles(*table);
    add_special_tiles(*table);
    add_vector_tiles(*table);
    add_complex_tiles(*table);
    return table;
  });
  if (&op == &kCopy) return copy_tile(result);
  if (&op == &kCast) return cast_tile(last_argument, result);
  const TileOps* ops = tiles.find(op);
  if (ops == nullptr) fail(ErrorKind::kDevice, op.name, ": the CPU has no kernel");
  return (*ops)[last_argument];
}

}  // namespace reel::internal::cpu
