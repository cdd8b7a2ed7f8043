#pragma once

#include <filesystem>
#include <vector>

#include "reel/core/tensor/tensor.h"

// A .npy file does not say who wrote it, so `reel graph run` keeps the checksums of its outputs in
// a hidden file beside them.
namespace reel::cli {

// Throws kFile if one of `files` exists and is not an output of an earlier run.
void check_earlier_outputs(const std::filesystem::path& folder,
                           const std::vector<std::filesystem::path>& files);

// Saves each of `outputs` in its file, and lists it.
void save_outputs(const std::filesystem::path& folder,
                  const std::vector<std::filesystem::path>& files,
                  const std::vector<Tensor>& outputs);

}  // namespace reel::cli
