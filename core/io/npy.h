#pragma once

#include <filesystem>
#include <iosfwd>

#include "reel/core/tensor/tensor.h"

namespace reel {

// Writes NumPy's .npy format, which has every dtype but bf16. If that fails, or the program is
// killed, an earlier file stays whole.
void save_npy(const Tensor& tensor, const std::filesystem::path& path);

// Reads it, in C or Fortran order and either byte order. Throws kFile, before allocating the
// tensor, if its header and its size disagree.
Tensor load_npy(const std::filesystem::path& path);

namespace internal {

// The same from a stream that can seek. The caller adds the path to an error.
Tensor read_npy(std::istream& file);

}  // namespace internal
}  // namespace reel
