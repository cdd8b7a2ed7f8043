// Usage: run_cases FOLDER [DEVICE]
// Runs ONNX's own test cases, such as those in /usr/share/libonnx-testdata/data/node, eagerly and
// compiled. Each must pass or be refused as it loads, and the status is 1 if one does neither.

#include <iostream>
#include <map>
#include <set>

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/graph/onnx/model.h"
#include "reel/graph/onnx/tensors.h"
#include "reel/onnx.h"
#include "reel/reel.h"

namespace {

namespace fs = std::filesystem;
using namespace reel;
using namespace reel::internal;

// Those of ONNX's own runner.
constexpr double kRelative = 1e-3;
constexpr double kAbsolute = 1e-7;

struct Verdict {
  std::string kind;
  std::string cause;
};

// The files input_0.pb, input_1.pb and so on, or the outputs.
std::vector<Tensor> read_tensors(const fs::path& folder, const char* role,
                                 const std::vector<onnx::Declaration>& declared) {
  std::vector<Tensor> tensors;
  for (const onnx::Declaration& each : declared) {
    const fs::path path = folder / to_text(role, '_', tensors.size(), ".pb");
    if (!fs::exists(path)) break;
    std::ifstream file = open_file(path);
    onnx::proto::TensorProto stored;
    if (!stored.ParseFromIstream(&file)) fail_file(path, "not a tensor");
    // The cases were written with NumPy, which keeps bf16 as its bits.
    if (each.dtype == DType::kBF16) stored.set_data_type(onnx::proto::TensorProto::BFLOAT16);
    tensors.push_back(onnx::TensorReader(path).read(stored));
  }
  return tensors;
}

bool agree(const Tensor& actual, const Tensor& expected) {
  if (type_of(actual) != type_of(expected)) return false;
  const Tensor here = actual.to(Device::cpu());
  const Tensor same = (here == expected) | (isnan(here) & isnan(expected));
  return all(is_floating(here.dtype()) ? same | isclose(here, expected, kRelative, kAbsolute)
                                       : same)
      .item<bool>();
}

Verdict judge(const fs::path& folder, Device device) {
  const fs::path path = folder / "model.onnx";
  const fs::path data = folder / "test_data_set_0";
  Verdict failure{"refused"};
  try {
    std::ifstream file = open_file(path);
    const onnx::Model model = onnx::read_model(file, path);
    OnnxOptions options{device};
    for (const Tensor& input : read_tensors(data, "input", model.inputs))
      options.examples.emplace(model.inputs[options.examples.size()].name, input);
    const Graph graph = load_onnx(path, options);

    failure.kind = "failed";
    std::vector<Tensor> inputs;
    for (const TensorSpec& input : graph.inputs())
      inputs.push_back(options.examples.at(input.name).to(device));
    const std::vector<Tensor> expected = read_tensors(data, "output", model.outputs);
    if (!std::ranges::equal(graph(inputs), expected, agree)) return {"wrong", "eagerly"};
    if (!std::ranges::equal(compile(graph)(inputs), expected, agree)) return {"wrong", "compiled"};
    return {"passed"};
  } catch (const Error& error) {
    failure.cause = error.what();
    return failure;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: run_cases FOLDER [DEVICE]\n";
    return 2;
  }
  const Device device = Device::named(argc == 3 ? argv[2] : "cpu");
  std::map<std::string, int> counts;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(argv[1]), {})) {
    const auto [kind, cause] = judge(folder, device);
    ++counts[kind];
    if (kind != "passed")
      std::cout << folder.filename().string() << ": " << kind << ": " << cause << '\n';
  }
  std::cout << counts["passed"] << " passed, " << counts["refused"] << " refused, "
            << counts["wrong"] << " wrong, " << counts["failed"] << " failed\n";
  return counts["wrong"] + counts["failed"] == 0 ? 0 : 1;
}
