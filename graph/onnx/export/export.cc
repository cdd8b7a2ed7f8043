#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/json.h"
#include "reel/core/dispatch/context.h"
#include "reel/graph/modules.h"
#include "reel/graph/onnx/export/emitter.h"
#include "reel/graph/onnx/export/formulas.h"
#include "reel/graph/onnx/export/guards.h"
#include "reel/graph/onnx/export/translations.h"
#include "reel/graph/onnx/onnx.h"

namespace reel {
namespace internal::onnx {
namespace {

void check_is_inference(const GraphData& graph) {
  const auto refuse = [](const auto&... cause) {
    fail(ErrorKind::kInvalidArgument, "save_onnx: the graph ", cause...,
         "; ONNX holds inference alone, so trace the model after eval()");
  };
  for (const VariableSlot& slot : graph.variables) {
    if (slot.after != kNoValue) refuse("updates ", excerpt(slot.name));
  }
  if (!graph.draws.empty()) refuse("draws random numbers");
  if (graph.outputs.empty()) refuse("has no outputs");
}

void check_ops(const GraphData& graph) {
  std::set<std::string_view> lacking;
  for (const Node& node : graph.nodes) {
    if (find_translation(*node.op) == nullptr) lacking.insert(node.op->name);
  }
  if (!lacking.empty())
    fail(ErrorKind::kInvalidArgument, "save_onnx: ONNX has nothing for ",
         absl::StrJoin(lacking, ", "));
}

Model model_of(const GraphData& graph) {
  check_ops(graph);
  Emitter out(graph);
  const std::vector<std::string_view> modules = find_modules(graph);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    out.begin(graph.nodes[i], modules[i]);
    // Runtimes differ on what their operators do with no elements.
    out.end(out.result_type().count() == 0 ? out.empty_result()
                                           : (*find_translation(*graph.nodes[i].op))(out));
  }
  return std::move(out).finish();
}

}  // namespace
}  // namespace internal::onnx

void save_onnx(const Graph& graph, const std::filesystem::path& path) {
  using namespace internal;
  forbid_while_tracing("save a graph");
  const RecorderScope unrecorded(nullptr);
  onnx::check_is_inference(data_of(graph));
  // Formulas bring in ops that need guards, and guards ops that need formulas.
  const Graph plain = onnx::with_formulas(onnx::with_guards(onnx::with_formulas(graph)));
  onnx::write_model(onnx::model_of(data_of(plain)), path);
}

}  // namespace reel
