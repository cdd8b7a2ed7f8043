#include "reel/core/io/binary.h"

#include <algorithm>
#include <span>

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/host_memory.h"

namespace reel::internal {

std::int64_t bytes_left(std::istream& file) {
  const std::streampos here = file.tellg();
  const std::streampos end = file.seekg(0, std::ios::end).tellg();
  if (!file.seekg(here)) refuse("it is not a regular file");
  return end - here;
}

void read_bytes(std::istream& file, void* into, std::int64_t count) {
  if (!file.read(static_cast<char*>(into), count)) refuse("the file ends early");
}

Tensor read_elements(std::istream& file, const TensorType& type, std::endian order, Device device) {
  const auto fill = [&](void* elements) {
    const std::span bytes(static_cast<std::byte*>(elements), type.bytes());
    read_bytes(file, elements, std::ssize(bytes));
    if (type.dtype == DType::kBool) {
      for (std::byte& flag : bytes) flag = std::min(flag, std::byte{1});
    }
    if (order == std::endian::native) return;
    const std::size_t word = item_size(real_dtype(type.dtype));
    for (std::size_t i = 0; i < bytes.size(); i += word)
      std::ranges::reverse(bytes.subspan(i, word));
  };
  return make_filled(type.dtype, type.shape, fill, device);
}

}  // namespace reel::internal
