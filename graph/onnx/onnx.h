#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "reel/core/io/safetensors.h"
#include "reel/graph/graph.h"

namespace reel {

struct OnnxOptions {
  Device device = default_device();
  // Fixes symbolic dimensions, by name. The others become the graph's named dimensions.
  std::map<std::string, std::int64_t> sizes = {};
  // Tensors for inputs, by name, whose shapes the graph then has. An input whose values decide a
  // shape or an axis needs one. It becomes a constant, and is no input of the graph.
  TensorMap examples = {};
  // Makes these initializers Variables that are trainable, or that are not, whatever Reel would
  // guess from their use.
  std::map<std::string, bool> trainable = {};
  // Shares weights among layers exactly as the file does. Otherwise weights that an exporter merged
  // for being equal come apart, and a head that it copied from an embedding is tied to it again.
  bool keep_sharing = false;
};

// The model as a graph whose weights are trainable Variables. Throws kFile with every op that Reel
// lacks, or else with the node and the cause.
Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options = {});

// Writes an inference graph, with the present values of its Variables. If that fails, or the
// program is killed, an earlier file stays whole.
void save_onnx(const Graph& graph, const std::filesystem::path& path);

}  // namespace reel
