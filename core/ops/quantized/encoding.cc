// Rounds numbers to the blocks of Q8_0 and Q4_0.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "reel/core/ops/composite.h"
#include "reel/core/ops/quantized/block_format.h"
#include "reel/core/tensor/host_memory.h"

namespace reel {
namespace {

using namespace internal;

void encode_block(const BlockFormat& format, std::span<const float> values, std::uint8_t* block) {
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); }))
    fail(ErrorKind::kInvalidArgument, "quantize: blocks cannot hold a NaN or an infinity");
  const float extreme = std::ranges::max(values, {}, [](float x) { return std::abs(x); });
  // Four bits reach one step further below zero than above it, and the extreme gets that step.
  const bool is_narrow = format.id == Quantization::kQ4_0;
  const float unit = is_narrow ? extreme / -8 : std::abs(extreme) / 127;
  const Float16 stored = unit;
  if (std::isinf(static_cast<float>(stored)))
    fail(ErrorKind::kInvalidArgument, "quantize: ", extreme, " is too large for ", format.name);
  std::memset(block, 0, format.bytes);
  std::memcpy(block + format.unit_byte, &stored, sizeof stored);
  const float inverse = std::isnormal(unit) ? 1 / unit : 0;
  for (int i = 0; i < format.weights; ++i) {
    const float steps = values[i] * inverse;
    const int code =
        static_cast<int>(is_narrow ? std::min(steps + 8.5F, 15.0F) : std::round(steps));
    block[format.codes.low.byte(i)] |= static_cast<unsigned>(code) << format.codes.low.shift(i);
  }
}

}  // namespace

StoredTensor quantize(const Tensor& x, Quantization format) {
  const BlockFormat& blocks = block_format(format);
  if (format != Quantization::kQ8_0 && format != Quantization::kQ4_0)
    fail(ErrorKind::kInvalidArgument, "quantize: Reel writes Q8_0 and Q4_0, and only reads ",
         format);
  check_domain("quantize", Domain::kFloats, x.dtype());
  if (x.rank() == 0 || x.size(-1) % blocks.weights != 0) {
    fail(ErrorKind::kShape, "quantize: the last axis of ", x.shape(), " is not a multiple of ",
         blocks.weights);
  }
  const std::vector<float> values = cast(x, DType::kF32).to_vector<float>();
  const auto fill = [&](void* bytes) {
    for (std::int64_t i = 0; i < x.size() / blocks.weights; ++i) {
      encode_block(blocks, std::span(values).subspan(i * blocks.weights, blocks.weights),
                   static_cast<std::uint8_t*>(bytes) + i * blocks.bytes);
    }
  };
  const Shape shape =
      with_extent(x.shape(), x.rank() - 1, x.size(-1) / blocks.weights * blocks.bytes);
  return {make_filled(DType::kU8, shape, fill, x.device()), format};
}

}  // namespace reel
