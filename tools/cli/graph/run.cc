#include <algorithm>
#include <climits>
#include <iostream>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ir/function.h"
#include "reel/graph/as_input.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/paths.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/tools/cli/graph/commands.h"
#include "reel/tools/cli/graph/files.h"
#include "reel/tools/cli/graph/output_list.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::string_view kOutputSuffix = ".npy";

// One plain file name, and another for every other name.
std::string file_name_for(const std::string& output) {
  std::string name;
  for (const char c : output) {
    const bool is_special =
        c == '/' || c == '\\' || c == '%' || absl::ascii_iscntrl(c) || (c == '.' && name.empty());
    name += is_special ? absl::StrFormat("%%%02X", c) : std::string(1, c);
  }
  if (name.append(kOutputSuffix).size() > NAME_MAX)
    refuse("the output ", excerpt(output), " has too long a name for a file");
  return name;
}

std::vector<Tensor> arguments_for(const Graph& graph, const TensorMap& given,
                                  const fs::path& file) {
  const std::vector<std::string> names = map_each(graph.inputs(), &TensorSpec::name);
  for (const auto& [name, tensor] : given) {
    // A model from ONNX has checked them already, and may have made some of them constants.
    if (extension_of(file) != ".onnx" && std::ranges::count(names, name) == 0)
      fail_file(file, "it has no input ", excerpt(name), "; it has ", json_text(names));
  }
  return map_each(graph.inputs(), [&](const TensorSpec& input) {
    const auto found = given.find(input.name);
    if (found == given.end())
      fail_file(file, "its input ", excerpt(input.name), " needs --input NAME=FILE");
    return with_context([&] { return "input " + excerpt(input.name); },
                        [&] { return as_input(found->second, input.dtype).to(input.device); });
  });
}

// Throws now, and not after the steps.
std::vector<fs::path> prepare_files(const Graph& graph, const RunFlags& flags,
                                    const std::vector<fs::path>& inputs) {
  std::vector<fs::path> files = map_each(graph.outputs(), [&](const TensorSpec& output) {
    return fs::path(flags.out) / file_name_for(output.name);
  });
  make_folder(flags.out);
  for (const fs::path& file : files) check_output(file, inputs);
  check_earlier_outputs(flags.out, files);
  if (flags.save.empty()) return files;

  // A graph may be saved over itself, in order to carry on from there.
  std::error_code absent;
  const bool is_update =
      extension_of(flags.save) == ".json" && fs::equivalent(flags.save, flags.file, absent);
  check_output(flags.save, is_update ? std::vector<fs::path>() : inputs);
  if (!is_stream(flags.save)) check_writable(folder_of(flags.save));
  return files;
}

void save_updates(const Graph& graph, const fs::path& path) {
  const auto is_updated = [](const VariableSlot& slot) { return slot.after != kNoValue; };
  if (extension_of(path) == ".json") {
    save_graph(graph, path);
  } else if (!path.empty()) {
    save_tensors(state(graph), path);
  } else if (std::ranges::any_of(data_of(graph).variables, is_updated)) {
    std::cerr << "reel: the graph has updated its Variables, which only --save keeps\n";
  }
}

}  // namespace

void run_graph(const RunFlags& flags) {
  const Device device = start_machine(flags.machine);
  if (const std::string kind = extension_of(flags.save);
      !flags.save.empty() && kind != ".json" && kind != ".safetensors")
    fail_file(flags.save, "its name must end in .json or .safetensors");
  const OpenedFiles opened;
  TensorMap given;
  for (const auto& [name, file] : flags.inputs) given[name] = load_npy(file);
  const Graph graph = load_either(flags.file, {.device = device, .examples = given});
  const std::vector<Tensor> arguments = arguments_for(graph, given, flags.file);
  const auto step = compile(graph);
  step.prepare(arguments);
  const std::vector<fs::path> files = prepare_files(graph, flags, opened.paths());

  std::vector<Tensor> outputs;
  std::optional<Profiler> profiler;
  if (flags.profile) profiler.emplace();
  for (int i = 0; i < flags.steps; ++i) outputs = step(arguments);
  if (profiler) std::cout << profiler->profiles().front();
  // NumPy has no bf16.
  save_outputs(flags.out, files, map_each(outputs, [](const Tensor& output) {
                 return output.is<BFloat16>() ? cast(output, DType::kF32) : output;
               }));
  for (std::size_t i = 0; i < outputs.size(); ++i)
    std::cout << printable(files[i].string()) << "  " << type_of(outputs[i]) << '\n';
  save_updates(graph, flags.save);
}

}  // namespace reel::cli
