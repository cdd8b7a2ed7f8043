#pragma once

#include <filesystem>
#include <string>

#include "reel/onnx.h"

namespace reel::cli {

// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

// Reads ONNX if the name ends so, and otherwise Reel's JSON, which has no use for the examples.
Graph load_either(const std::filesystem::path& path, const OnnxOptions& options);

}  // namespace reel::cli
