#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/base/files/json.h"
#include "reel/core/tensor/tensor_type.h"
#include "reel/graph/graph.h"

namespace reel::cli {

// A tensor as plain bytes. Each thread keeps the memory of the tensors that it frees, and so only
// the model's thread has any.
struct Array {
  static Array of(const Tensor& tensor);
  Tensor to_tensor() const;

  TensorType type;
  std::string bytes;
};

// Reads lists that are nested as deep as `shape` is long. A named extent may be any. Throws kFile,
// with `name` and the place, for a wrong length or element.
Array read_array(const internal::Json& value, const std::string& name,
                 const std::vector<Extent>& shape, DType dtype);

// Writes such lists.
std::string array_text(const Array& array);

}  // namespace reel::cli
