#pragma once

#include <filesystem>

#include "reel/onnx.h"

namespace reel::cli {

// Reads ONNX if the name ends so, and otherwise Reel's JSON, which has no use for the examples.
Graph load_either(const std::filesystem::path& path, const OnnxOptions& options);

}  // namespace reel::cli
