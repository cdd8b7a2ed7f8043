#pragma once

#include <filesystem>
#include <string>

#include "reel/core/io/safetensors.h"

// The safetensors file beside a graph. Its name holds its checksum, so new weights never replace
// those that the graph on disk names, and replacing the graph alone switches from one pair to the
// next.
namespace reel::internal {

struct WeightsFile {
  std::string name;
  std::string checksum;  // The CRC-32 of the file, in hexadecimal. If empty, it is not checked.
};

WeightsFile save_weights(const TensorMap& tensors, const std::filesystem::path& graph);
TensorMap load_weights(const WeightsFile& file, const std::filesystem::path& graph);

// The name that `save_weights` gave to the weights of the graph that is at this path, or "".
std::string own_weights_name(const std::filesystem::path& graph);

// Whether another file in the graph's folder may name the weights file `name`.
bool copy_needs_weights(const std::filesystem::path& graph, const std::string& name);

// Removes the weights file `name`, unless the graph, or a copy of it in the same folder, still
// names it.
void remove_unused_weights(const std::filesystem::path& graph, const std::string& name);

}  // namespace reel::internal
