#pragma once

#include <cstdint>
#include <iosfwd>

#include "reel/core/tensor/dtype.h"
#include "reel/core/tensor/shape.h"

namespace reel {

// All that a shape rule knows of a tensor.
struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  // How many elements and bytes such a tensor has.
  std::int64_t count() const { return element_count(shape); }
  std::int64_t bytes() const { return byte_count(shape, dtype); }
  bool operator==(const TensorType&) const = default;
};

// Writes "f32[2,3]".
std::ostream& operator<<(std::ostream& out, const TensorType& type);

}  // namespace reel
