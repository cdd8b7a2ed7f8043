#pragma once

#include <filesystem>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "reel/reel.h"

// The parsers that Reel wrote, as a fuzzer sees them.
namespace reel::fuzz {

using Random = std::minstd_rand;

struct Target {
  std::string name;
  // Inputs that `parse` accepts.
  std::function<std::vector<std::string>()> seeds;
  // It may throw an Error. Anything else that goes wrong is a finding.
  std::function<void(const std::string& input)> parse;
  // Changes an input and keeps its syntax, which changing bytes seldom does. It may be null.
  std::function<std::string(const std::string& input, Random& random)> mutate;
};

const std::vector<Target>& targets();

Target gguf_target();
Target graph_target();
Target onnx_target();
Target request_target();
Target tokenizer_target();

// A file in a folder of this process's own.
std::filesystem::path scratch_file(const std::string& name);
std::filesystem::path file_with(const std::string& bytes);

// The bytes that `save` writes to the path that it is given.
std::string saved(const std::function<void(const std::filesystem::path&)>& save);

// Plans a graph, as `reel graph show` does, and if it is small, runs it and saves it both ways.
void exercise(const Graph& graph);

// An integer near an edge, or near `old`.
std::int64_t awkward_integer(std::int64_t old, Random& random);

}  // namespace reel::fuzz
