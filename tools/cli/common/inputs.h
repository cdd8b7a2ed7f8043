#pragma once

#include <cstdint>
#include <filesystem>

#include "reel/training/tables/encoding_steps.h"

// What training and prediction share in reading users' files.
namespace reel::cli {

// Whether it is an IDX or .npy file.
bool is_array_file(const std::filesystem::path& path);

// `data::encode`, with `path` in its errors.
Tensor encode_array(const data::ArrayEncoding& encoding, const Tensor& array,
                    const std::filesystem::path& path);

// The f32 `[rows, width]` that an array holds, if all of it is finite.
Tensor as_sample_rows(const Tensor& array, std::int64_t width, const std::filesystem::path& path);

// For samples, their twelve outcomes as classes.
data::TargetEncoding target_of(const data::Encoding& encoding);

}  // namespace reel::cli
