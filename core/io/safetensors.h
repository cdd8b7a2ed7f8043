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

// Reads one, or all the shards of a file named "*.index.json", or a folder's "model.safetensors" or
// its index. i16 and u16 become i32, u64 becomes i64, and f8 becomes bf16. Throws kFile, before
// allocating any tensor, if a header and its file's size disagree, or a shard is not in the index's
// folder. A large file is mapped, as `load_npy` describes.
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
// It copies the tensors, whatever their size.
TensorFile load_tensor_file(const std::filesystem::path& path);
TensorMetadata load_tensor_metadata(const std::filesystem::path& path);

// The format has no complex128, and keeps one name for its metadata.
bool fits_tensor_file(std::string_view name, DType dtype);

}  // namespace internal
}  // namespace reel
