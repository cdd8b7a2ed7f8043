// `reel graph convert`.

#include "reel/tools/cli/common/paths.h"
#include "reel/tools/cli/graph/commands.h"
#include "reel/tools/cli/graph/files.h"

namespace reel::cli {

void convert_graph(const ConvertFlags& flags) {
  const std::string kind = extension_of(flags.to);
  if (kind != ".json" && kind != ".onnx")
    internal::fail_file(flags.to, "its name must end in .json or .onnx");
  const internal::OpenedFiles inputs;
  const Graph graph = load_either(flags.from, {.sizes = flags.sizes});
  check_output(flags.to, inputs.paths());
  (kind == ".onnx" ? save_onnx : save_graph)(graph, flags.to);
}

}  // namespace reel::cli
