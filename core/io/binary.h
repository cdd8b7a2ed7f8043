#pragma once

#include <bit>
#include <cstdint>
#include <istream>

#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_type.h"

// What the readers of tensor files share. Each failure is a kFile error, to which the caller adds
// the path.
namespace reel::internal {

static_assert(std::endian::native == std::endian::little);

// How much of the file follows the reading position.
std::int64_t bytes_left(std::istream& file);

void read_bytes(std::istream& file, void* into, std::int64_t count);

// A tensor whose elements come next in the file, in row-major order.
Tensor read_elements(std::istream& file, const TensorType& type,
                     std::endian order = std::endian::little, Device device = default_device());

}  // namespace reel::internal
