// Chooses a method for each op on quantised blocks, and cuts it into units of work.

#include <algorithm>

#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/quantized/routines.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/backends/cpu/workspace.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::cpu {
namespace {

// With more rows of activations than this, unpacking the weights into panels pays.
constexpr std::int64_t kMostRowsWithoutPanels = 4;

// The rows of weights in a unit of an integer product, which are whole panels.
constexpr std::int64_t kUnitColumns = 32;

// The rows of activations that pass over one panel, which stay in the second-level cache.
constexpr std::int64_t kRoundedBytesAtOnce = 512 << 10;

// Rough nanoseconds on one core, for a byte of weights from memory, a term of an integer product,
// and an element that is rounded or decoded.
constexpr double kWeightByteNanoseconds = 0.15;
constexpr double kIntegerTermNanoseconds = 0.01;
constexpr double kElementNanoseconds = 0.15;

// The blocks that are an op's last input.
struct Blocks {
  explicit Blocks(const KernelCall& call)
      : format(block_format(call.attributes.integer(0))),
        routines(BlockRoutines::of(format)),
        bytes(*call.inputs.back()),
        columns(bytes.width / format.bytes * format.weights) {}

  BlockMatrix at(std::byte* data) const {
    const auto* first = as<const std::uint8_t>(data);
    const std::int64_t to_last = std::max<std::int64_t>((bytes.count - 1) * bytes.stride, 0);
    return {first, bytes.count, columns, bytes.stride, first + to_last + bytes.width};
  }
  std::int64_t runs() const { return divide_up(columns, kRun); }

  const BlockFormat& format;
  BlockRoutines routines;
  Rows bytes;
  std::int64_t columns;
};

Ref<Kernel> make_decoding(const KernelCall& call) {
  const Blocks blocks(call);
  const Work work = Rows(call.result()).work(kElementNanoseconds);
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    const Matrix<float> result{as<float>(buffers[1]), blocks.columns, 1};
    for (std::int64_t row = begin; row < end; row += kUnitColumns) {
      const BlockMatrix rows =
          blocks.at(buffers[0]).some_rows(row, std::min(kUnitColumns, end - row));
      for (std::int64_t run = 0; run < blocks.runs(); ++run)
        blocks.routines.decode(rows, run, {&result.at(row, run * kRun), blocks.columns});
    }
  });
}

// Rounds the activations once, and then multiplies them by each unit's rows of weights.
Ref<Kernel> make_integer_product(const KernelCall& call) {
  const Blocks blocks(call);
  const Rows x(call.input(0));
  const bool has_panels = x.count > kMostRowsWithoutPanels;
  const auto multiply = has_panels ? blocks.routines.multiply_tiles : blocks.routines.multiply_rows;
  const std::int64_t tile = has_panels ? blocks.routines.tile_rows : 1;
  const std::int64_t tiles = divide_up(x.count, tile);
  const std::int64_t tile_bytes = tile * blocks.runs() * std::int64_t{sizeof(RoundedRun)};
  const std::int64_t band =
      tile * divide_up(tiles, divide_up(tiles * tile_bytes, kRoundedBytesAtOnce));

  const std::int64_t outputs = blocks.bytes.count;
  const Work rounding{tiles * tile, kElementNanoseconds * static_cast<double>(x.count * x.width)};
  const Work work{divide_up(outputs, kUnitColumns),
                  kWeightByteNanoseconds * static_cast<double>(call.input(1).count()) +
                      kIntegerTermNanoseconds * static_cast<double>(x.count * x.width) *
                          static_cast<double>(outputs)};
  return make_kernel(work, [=](Buffers buffers, const Work& split) {
    const Workspace<RoundedRun> memory(rounding.units * blocks.runs());
    const RoundedRows rounded{memory.data(), x.count, blocks.runs(), tile};
    rounding.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        blocks.routines.round(x.row<float>(buffers[0], std::min(row, x.count - 1)), x.width,
                              rounded, row);
      }
    });
    const Matrix<float> result{as<float>(buffers[2]), outputs, 1};
    split.run([&](std::int64_t begin, std::int64_t end) {
      const BlockMatrix weights =
          blocks.at(buffers[1]).some_rows(begin * kUnitColumns, (end - begin) * kUnitColumns);
      for (std::int64_t row = 0; row < x.count; row += band) {
        multiply({rounded.first_run(row), std::min(band, x.count - row), rounded.runs, tile},
                 weights, result.from(row, begin * kUnitColumns));
      }
    });
  });
}

// Decodes a square of weights at a time into scratch memory, for the tiles of an f32 product. A
// unit is a block of the result that is as wide as that square.
Ref<Kernel> make_decoding_product(const KernelCall& call) {
  constexpr std::int64_t kEnoughUnits = 16;
  constexpr std::int64_t kFewestBandRows = 120;
  const Blocks blocks(call);
  const Rows x(call.input(0));
  const bool is_transposed = call.attributes.flag(1);
  const std::int64_t columns = call.result().shape[1];
  const std::int64_t strips = divide_up(columns, kRun);
  const std::int64_t bands =
      std::clamp<std::int64_t>(x.count / kFewestBandRows, 1, divide_up(kEnoughUnits, strips));
  const auto packer = Packer<float>::for_active_isa();
  const ProductRoutine<float> multiply = vector_product<float>();
  const Work work{strips * bands, call.product_nanoseconds() +
                                      kElementNanoseconds * static_cast<double>(x.width * columns)};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    // Unless it is transposed, a square is decoded straight into panels. Otherwise a cache line
    // more keeps its rows from competing for a few sets of the cache.
    float* const scratch = as<float>(thread_scratch());
    const DecodedRuns square =
        is_transposed ? DecodedRuns{scratch, kRun + kCacheLine / sizeof(float)}
                      : DecodedRuns{scratch, packer.width, packer.width, packer.width * kRun};
    const Matrix<const float> b = is_transposed ? Matrix<const float>{scratch, 1, square.row_stride}
                                                : packer.packed(scratch, kRun);
    for (std::int64_t unit = begin; unit < end;) {
      // The bands of one strip that a thread has go together, and share what is decoded.
      const std::int64_t strip = unit / bands;
      const std::int64_t top = x.count * (unit - strip * bands) / bands;
      unit = std::min(end, (strip + 1) * bands);
      const std::int64_t bottom = x.count * (unit - strip * bands) / bands;
      const Matrix<float> result{as<float>(buffers[2]) + top * columns + strip * kRun, columns, 1};
      for (std::int64_t k = 0; k < x.width; k += kRun) {
        const BlockMatrix rows =
            blocks.at(buffers[1]).some_rows(is_transposed ? strip * kRun : k, kRun);
        blocks.routines.decode(rows, is_transposed ? k / kRun : strip, square);
        multiply({bottom - top,
                  std::min<std::int64_t>(kRun, columns - strip * kRun),
                  std::min<std::int64_t>(kRun, x.width - k),
                  {x.row<float>(buffers[0], top) + k, x.stride, 1},
                  b,
                  k > 0 ? result.constant() : Matrix<const float>{},
                  result,
                  /*is_packed=*/!is_transposed});
      }
    }
  });
}

Ref<Kernel> make_quantized_product(const KernelCall& call) {
  if (call.input(0).count() == 0) return make_zero_kernel(call);
  const bool rounds = call.attributes.flag(1) && call.attributes.flag(2);
  return rounds ? make_integer_product(call) : make_decoding_product(call);
}

}  // namespace

void add_quantized_kernels(KernelTable& table) {
  table[kDequantize] = {make_decoding};
  table[kQuantizedMatmul] = {make_quantized_product, KernelMaker::accepts_rows,
                             [](const Call& call) { return call.dtype(0) == DType::kF32; }};
}

}  // namespace reel::internal::cpu
