#include <cstdlib>
#include <iostream>

#include "names.h"

namespace reel::api {
namespace {

int failures = 0;

}  // namespace

void report(bool holds, const char* file, int line, const char* text) {
  if (holds) return;
  std::cerr << file << ':' << line << ": false: " << text << '\n';
  ++failures;
}

std::filesystem::path scratch(const char* name) {
  const char* folder = std::getenv("TEST_TMPDIR");
  return std::filesystem::path(folder != nullptr ? folder : ".") / name;
}

}  // namespace reel::api

int main() {
  using namespace reel::api;
  use_core_names();
  use_op_names();
  use_science_names();
  use_autograd_names();
  use_graph_names();
  use_layer_names();
  use_training_names();
  use_data_names();
  use_extension_names();
  use_language_names();
  return failures == 0 ? 0 : 1;
}
