#pragma once

#include <filesystem>
#include <string>

#include "reel/core/tensor/tensor.h"

// Readers of whole files, gzipped or not. Each throws kFile with the file and the cause.
namespace reel::data {

// A .npy file, or an IDX file such as MNIST's. 16-bit integers become i32. A large .npy file that
// is not gzipped is mapped, as `load_npy` describes.
Tensor read_array(const std::filesystem::path& path);

// The bytes as they are.
std::string read_bytes(const std::filesystem::path& path);

}  // namespace reel::data
