#include "tools/cli/graph/files.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "reel/core/column.h"
#include "reel/core/io/file.h"
#include "reel/core/io/json.h"
#include "reel/graph/interpret.h"
#include "tools/cli/graph/commands.h"

namespace reel::cli {

using namespace internal;

std::string extension_of(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

Graph load_either(const std::filesystem::path& path, const OnnxOptions& options) {
  if (extension_of(path) == ".onnx") return load_onnx(path, options);
  Graph graph = load_graph(path, options.device);
  const std::vector<std::string> names = column(data_of(graph).dimensions, &Dimension::name);
  for (const auto& [name, size] : options.sizes) {
    if (std::ranges::count(names, name) == 0)
      fail_file(path, "it has no named dimension ", excerpt(name), "; it has ", json_text(names));
  }
  return options.sizes.empty() ? graph : retrace(graph, options.sizes);
}

void convert_graph(const ConvertFlags& flags) {
  const std::string kind = extension_of(flags.to);
  if (kind != ".json" && kind != ".onnx")
    fail_file(flags.to, "its name must end in .json or .onnx");
  if (std::error_code absent; std::filesystem::equivalent(flags.from, flags.to, absent))
    fail_file(flags.to, "it would replace the graph that it is made from");
  (kind == ".onnx" ? save_onnx : save_graph)(load_either(flags.from, {.sizes = flags.sizes}),
                                             flags.to);
}

}  // namespace reel::cli
