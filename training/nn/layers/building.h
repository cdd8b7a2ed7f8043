#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "reel/core/base/fail.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/statistics/random.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/variable.h"

// What the layers' constructors share.
namespace reel::internal {

// `shape`, once each extent is seen to be 1 or more. Throws in the name of `layer`.
inline Shape sizes(std::string_view layer, Shape shape) {
  for (const std::int64_t extent : shape) {
    if (extent < 1)
      fail(ErrorKind::kInvalidArgument, layer, ": a size is ", extent, ", expected 1 or more");
  }
  return shape;
}

// Throws unless `total` falls into `count` equal parts.
inline void check_divides(std::string_view layer, std::int64_t total, std::string_view of,
                          std::int64_t count, std::string_view parts) {
  if (count < 1 || total % count != 0) {
    fail(ErrorKind::kInvalidArgument, layer, ": ", total, ' ', of, " cannot be split into ", count,
         ' ', parts);
  }
}

// Uniform within 1 / sqrt(fan) of zero, which is how PyTorch starts most parameters.
inline Tensor uniform_for_fan(const Shape& shape, std::int64_t fan) {
  return (2 * rand(shape) - 1) / std::sqrt(fan);
}
inline Tensor default_weight(const Shape& shape) { return uniform_for_fan(shape, fans(shape).in); }

// An undefined tensor where there is no Variable, as ops take a missing bias.
inline Tensor if_any(const std::optional<Variable>& variable) {
  return variable ? Tensor(*variable) : Tensor();
}

}  // namespace reel::internal
