#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>

#include "reel/core/tensor/tensor.h"

namespace reel {

// Tensors by name.
using TensorMap = std::map<std::string, Tensor>;

// Writes a safetensors file. If that fails, or the program is killed, an earlier file stays whole.
void save_tensors(const TensorMap& tensors, const std::filesystem::path& path);

// Reads one. Throws kFile, before allocating any tensor, if its header and its size disagree.
TensorMap load_tensors(const std::filesystem::path& path);

namespace internal {

using TensorMetadata = std::map<std::string, std::string>;

// All that such a file holds.
struct TensorFile {
  TensorMap tensors;
  TensorMetadata metadata;
};
void write_tensor_file(const TensorFile& contents,
                       const std::function<void(std::string_view bytes)>& write);
TensorFile read_tensor_file(std::istream& file);
void save_tensor_file(const TensorFile& contents, const std::filesystem::path& path);
TensorFile load_tensor_file(const std::filesystem::path& path);
TensorMetadata load_tensor_metadata(const std::filesystem::path& path);

// The format has no complex128, and keeps one name for its metadata.
bool fits_tensor_file(std::string_view name, DType dtype);

}  // namespace internal
}  // namespace reel
