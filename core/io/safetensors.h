#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "reel/core/tensor.h"

namespace reel {

using TensorMap = std::map<std::string, Tensor>;

// Writes a safetensors file. If that fails, or the program is killed, an earlier file stays whole.
void save_tensors(const TensorMap& tensors, const std::filesystem::path& path);

// Reads one. Throws kFile, before allocating any tensor, if its header and its size disagree.
TensorMap load_tensors(const std::filesystem::path& path);

}  // namespace reel
