#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string_view>

#include "reel/core/tensor/tensor.h"

namespace reel {

// Writes NumPy's .npy format, which has every dtype but bf16. If that fails, or the program is
// killed, an earlier file stays whole.
void save_npy(const Tensor& tensor, const std::filesystem::path& path);

// Reads it, in C or Fortran order and either byte order. i16 and u16 become i32, and u64 becomes
// i64. Throws kFile, before allocating the tensor, if its header and its size disagree.
//
// A file of 64 MiB or more is mapped and not copied, so it may be larger than memory. No program
// may then write into it while its tensor lives. Saving over it with Reel is safe.
Tensor load_npy(const std::filesystem::path& path);

namespace internal {

// The same from a stream that has `size` bytes left, and its checks alone. The caller adds the path
// to an error.
Tensor read_npy(std::istream& file, std::int64_t size);
void check_npy_header(std::istream& file, std::int64_t size);

void write_npy(const Tensor& tensor, const char* caller,
               const std::function<void(std::string_view bytes)>& write);

}  // namespace internal
}  // namespace reel
