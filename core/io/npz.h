#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "reel/core/io/safetensors.h"

namespace reel {

// Writes NumPy's .npz format, uncompressed, with an array to each name. It has no bf16. If that
// fails, or the program is killed, an earlier file stays whole.
void save_npz(const TensorMap& tensors, const std::filesystem::path& path);

// For `load_npz`.
struct NpzOptions {
  // How much the arrays may take once unpacked. Unless given, it is 100 times the file's size, or
  // 256 MiB if that is more.
  std::optional<std::int64_t> max_bytes = {};
};

// Reads it, compressed or not, with each array as `load_npy` would but in memory. Throws kFile,
// before allocating any tensor, if the sizes that it claims disagree or pass the limit.
TensorMap load_npz(const std::filesystem::path& path, const NpzOptions& options = {});

}  // namespace reel
