#include "reel/graph/limits.h"

#include <algorithm>

#include "reel/graph/dimensions.h"

namespace reel::internal {
namespace {

constexpr std::size_t kMostAxes = 64;
constexpr int kMostGibibytes = 256;

}  // namespace

void check_size(const TensorType& type) {
  if (type.shape.size() > kMostAxes)
    fail(ErrorKind::kShape, "a tensor has ", type.shape.size(), " axes, and may have ", kMostAxes);
  auto bytes = static_cast<double>(item_size(type.dtype));
  for (const std::int64_t extent : type.shape) {
    if (extent < 0) fail(ErrorKind::kShape, type, " has a negative extent");
    bytes *= std::max(static_cast<double>(extent), 1.0);
  }
  if (bytes > kMostGibibytes * 0x1p30)
    fail(ErrorKind::kShape, type, " is too large: a tensor may take ", kMostGibibytes, " GiB");
}

void check_size(const Value& value, const Sizes& smallest) {
  TensorType type = type_at(value, smallest);
  for (const SizeUse& use : value.sizes)
    type.shape[use.integer] = std::max<std::int64_t>(type.shape[use.integer], 0);
  check_size(type);
}

void check_dimension_count(std::size_t count, std::size_t most) {
  if (count > most)
    fail(ErrorKind::kShape, "there are ", count, " named dimensions, and may be ", most);
}

}  // namespace reel::internal
