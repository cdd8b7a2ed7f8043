#pragma once

#include <cstddef>
#include <filesystem>

#include "reel/core/tensor/device.h"
#include "reel/tools/cli/serve/route.h"

// The routes of a model, which is loaded now and lives as long as they do. `max_queue` is how many
// requests may wait for it.
namespace reel::cli {

// For the `--out` of `reel train`: /model, /infer and /predict.
Routes routes_for_run(const std::filesystem::path& folder, Device device, std::size_t max_queue);

// For a .json or .onnx graph: /model and /infer.
Routes routes_for_graph(const std::filesystem::path& file, Device device, std::size_t max_queue);

}  // namespace reel::cli
