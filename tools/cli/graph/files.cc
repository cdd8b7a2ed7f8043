#include "reel/tools/cli/graph/files.h"

#include <algorithm>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ir/interpreter.h"
#include "reel/graph/trace/named_trace.h"
#include "reel/tools/cli/common/paths.h"

namespace reel::cli {

using namespace internal;

Graph load_either(const std::filesystem::path& path, const OnnxOptions& options) {
  if (extension_of(path) == ".onnx") return load_onnx(path, options);
  Graph graph = load_graph(path, options.device);
  const std::vector<std::string> names = map_each(data_of(graph).dimensions, &Dimension::name);
  for (const auto& [name, size] : options.sizes) {
    if (std::ranges::count(names, name) == 0)
      fail_file(path, "it has no named dimension ", excerpt(name), "; it has ", json_text(names));
  }
  return options.sizes.empty() ? graph : retrace(graph, options.sizes);
}

}  // namespace reel::cli
