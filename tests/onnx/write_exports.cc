// Usage: write_exports FOLDER
// Writes NAME.onnx for each exported case, and NAME.safetensors with its inputs and Reel's outputs.

#include <algorithm>
#include <iterator>

#include "reel/onnx.h"
#include "tests/onnx/exported_cases.h"

int main(int argc, char** argv) {
  using namespace reel;
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  std::vector<test::ExportedCase> cases = test::exported_cases();
  std::ranges::move(test::edge_cases(), std::back_inserter(cases));
  for (const auto& [name, graph, inputs] : cases) {
    save_onnx(graph, folder / (name + ".onnx"));
    TensorMap tensors = {{graph.outputs()[0].name, graph(inputs)[0]}};
    for (std::size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs()[i].name] = inputs[i];
    save_tensors(tensors, folder / (name + ".safetensors"));
  }
}
