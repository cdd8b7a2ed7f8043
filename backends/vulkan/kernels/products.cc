// Matrix products: tiles in shared memory and registers, or for thin ones a fused reduction.

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/shader.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"

namespace reel::internal::vulkan {
namespace {

// With this few rows or columns, a tile would be mostly padding.
constexpr std::int64_t kThin = 4;
// About how many workgroups keep a GPU busy. With fewer, tiles shrink and then the depth is split.
constexpr std::int64_t kEnoughTiles = 128;
constexpr std::int64_t kShortestSplit = 512;

// The threads are 8 rows of 16, and each holds kRows by kColumns sums.
constexpr std::string_view kTile = R"(
#define EACH_ROW [[unroll]] for (int r = 0; r < kRows; ++r)
#define EACH_COLUMN [[unroll]] for (int c = 0; c < kColumns; ++c)
  int column_tiles = (columns + kWide - 1) / kWide;
  int row_tiles = (rows + kHigh - 1) / kHigh;
  int left = group % column_tiles * kWide;
  int top = group / column_tiles % row_tiles * kHigh;
  int matrix = group / column_tiles / row_tiles % matrices;
  int split = group / column_tiles / row_tiles / matrices;
  int a_start = a_matrix(matrix);
  int b_start = b_matrix(matrix);
  int end = min(depth, (split + 1) * split_depth);

  T sums[kRows][kColumns];
  EACH_ROW EACH_COLUMN sums[r][c] = T(0);
  for (int front = split * split_depth; front < end; front += kDeep) {
    for (int e = thread; e < kHigh * kDeep; e += THREADS) {
      int k = a_deep == 1 ? e % kDeep : e / kHigh;
      int r = a_deep == 1 ? e / kDeep : e % kHigh;
      bool inside = top + r < rows && front + k < end;
      a_tile[k][r] = inside ? a(a_start + (top + r) * a_down + (front + k) * a_deep) : T(0);
    }
    for (int e = thread; e < kWide * kDeep; e += THREADS) {
      int k = b_deep == 1 ? e % kDeep : e / kWide;
      int c = b_deep == 1 ? e / kDeep : e % kWide;
      bool inside = left + c < columns && front + k < end;
      b_tile[k][c] = inside ? b(b_start + (left + c) * b_across + (front + k) * b_deep) : T(0);
    }
    barrier();
    for (int k = 0; k < kDeep; ++k) {
      T factors[kColumns];
      EACH_COLUMN factors[c] = b_tile[k][thread % 16 + 16 * c];
      EACH_ROW {
        T factor = a_tile[k][thread / 16 + 8 * r];
        EACH_COLUMN sums[r][c] += factor * factors[c];
      }
    }
    barrier();
  }

  EACH_ROW EACH_COLUMN {
    int row = top + thread / 16 + 8 * r;
    int column = left + thread % 16 + 16 * c;
    int i = ((split * matrices + matrix) * rows + row) * columns + column;
    if (row < rows && column < columns) set_result(i, sums[r][c]$0);
  })";

Operand transposed_if(bool flag, const Operand& x) { return flag ? x.transposed() : x; }

// Both factors as `[..., rows, depth, columns]`, multiplied and summed in one loop.
void add_thin_product(LaunchList& list, Operand a, Operand b, const Operand& result,
                      const std::optional<Operand>& addend) {
  const std::int64_t rank = std::ssize(a.layout.shape);
  a.layout.shape.push_back(b.layout.shape[-1]);
  a.layout.strides.push_back(0);
  b.layout.shape = a.layout.shape;
  b.layout.strides.insert(b.layout.strides.end() - 2, 0);
  add_reduction(
      list,
      {&kSum, {Shape{rank - 1}}, {{&kMultiply, result.layout.dtype, {0, 1}}}, {a, b}, {result}},
      addend);
}

void add_product(LaunchList& list, const Step& step) {
  const Operand a = transposed_if(step.attributes.flag(0), step.inputs[0]);
  const Operand b = transposed_if(step.attributes.flag(1), step.inputs[1]);
  const Operand& result = step.results[0];
  const Shape& shape = result.layout.shape;
  std::optional<Operand> addend;
  if (step.inputs.size() > 2) addend = step.inputs[2].broadcast(shape);
  const std::int64_t rows = shape[-2];
  const std::int64_t columns = shape[-1];
  const std::int64_t depth = a.layout.shape[-1];
  if (std::min(rows, columns) <= kThin || depth == 0)
    return add_thin_product(list, a, b, result, addend);

  const auto leading = [](const Shape& all) { return sub_shape(all, 0, std::ssize(all) - 2); };
  const std::int64_t matrices = element_count(leading(shape));
  const auto tiles_of = [&](std::int64_t high, std::int64_t wide) {
    return matrices * divide_up(rows, high) * divide_up(columns, wide);
  };
  const bool is_large = std::min(rows, columns) > 32 && tiles_of(64, 64) >= kEnoughTiles;
  const std::int64_t tiles = is_large ? tiles_of(64, 64) : tiles_of(16, 32);
  const std::int64_t split_depth =
      std::max(divide_up(depth, divide_up(kEnoughTiles, tiles)), kShortestSplit);
  const std::int64_t splits = divide_up(depth, split_depth);
  const DType dtype = result.layout.dtype;
  const Operand target =
      splits == 1 ? result : list.scratch({dtype, {splits, result.layout.count()}});

  Shader shader(list, dtype);
  shader.input_by_offset("a", a);
  shader.input_by_offset("b", b);
  shader.locator("a_matrix", leading(shape), leading(a.layout.strides));
  shader.locator("b_matrix", leading(shape), leading(b.layout.strides));
  const bool adds = addend && splits == 1;
  if (adds) shader.input("addend", *addend);
  shader.output("result", target);
  shader.integers({{"matrices", matrices},
                   {"rows", rows},
                   {"columns", columns},
                   {"depth", depth},
                   {"split_depth", split_depth},
                   {"a_down", a.layout.strides[-2]},
                   {"a_deep", a.layout.strides[-1]},
                   {"b_deep", b.layout.strides[-2]},
                   {"b_across", b.layout.strides[-1]}});
  // A column of padding spreads the tiles over the banks. Both fit the 16 KiB that every device
  // has.
  shader.declare(absl::Substitute(R"(
const int kRows = $0, kColumns = $1, kDeep = $2, kHigh = 8 * kRows, kWide = 16 * kColumns;
shared T a_tile[kDeep][kHigh + 1], b_tile[kDeep][kWide + 1];)",
                                  is_large ? 8 : 2, is_large ? 4 : 2,
                                  item_size(dtype) > 4 ? 8 : 16));
  std::move(shader).launch(tiles * splits, absl::Substitute(kTile, adds ? " + addend(i)" : ""));
  if (splits > 1) add_sum(list, target, {0}, result, addend);
}

}  // namespace

void add_product_kernels(KernelTable& table) {
  table[kMatmul] = add_product;
  table[kMatmulAdd] = add_product;
}

}  // namespace reel::internal::vulkan
