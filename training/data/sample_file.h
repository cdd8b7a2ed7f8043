#pragma once

#include <filesystem>
#include <vector>

#include "reel/training/data/local_sample.h"

namespace reel::data {

// Reads JSON Lines, gzipped or not: one `{"features": [...], "labels": [...]}` to a line. Other
// keys are ignored. Throws kFile with the file, the line and the cause.
std::vector<LocalSample> read_samples(const std::filesystem::path& path);

}  // namespace reel::data
