#include <algorithm>
#include <numeric>
#include <set>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/json.h"
#include "reel/core/dispatch/context.h"
#include "reel/graph/call.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/onnx/export/emitter.h"
#include "reel/graph/onnx/export/formulas.h"
#include "reel/graph/onnx/export/guards.h"
#include "reel/graph/onnx/export/translations.h"
#include "reel/graph/onnx/onnx.h"
#include "reel/graph/trace/named_trace.h"

namespace reel {
namespace internal::onnx {
namespace {

void check_is_inference(const Function& graph) {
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

void check_ops(const Function& graph) {
  std::set<std::string_view> lacking;
  any_node(graph, [&](const Function&, const Node& node) {
    if (find_translation(*node.op) == nullptr) lacking.insert(node.op->name);
    return false;
  });
  if (!lacking.empty())
    fail(ErrorKind::kInvalidArgument, "save_onnx: ONNX has no operator on real numbers for ",
         absl::StrJoin(lacking, ", "));
}

// The graph in ops that have translations. Tracing finds how their integers follow the dimensions.
Function in_plain_ops(const Graph& graph) {
  const Function& original = data_of(graph);
  Function plain = data_of(retrace(graph, {}, [&](const Leaves& arguments) {
    const Sizes sizes = bind_dimensions(original, arguments.tensors);
    // Formulas bring in ops that need guards, and guards ops that need formulas.
    return leaves_of(call_graph(
        with_formulas(with_guards(with_formulas(at_sizes(original, sizes)))), arguments.tensors));
  }));
  for (Dimension& found : plain.dimensions) {
    const Dimension& known = *std::ranges::find(original.dimensions, found.name, &Dimension::name);
    found.least = std::max(found.least, known.least);
    found.most = std::min(found.most, known.most);
    found.step = std::lcm(found.step, known.step);
  }
  check_ranges_are_of_use("save_onnx", plain);
  return plain;
}

}  // namespace
}  // namespace internal::onnx

void save_onnx(const Graph& graph, const std::filesystem::path& path) {
  using namespace internal;
  forbid_while_tracing("save a graph");
  const RecorderScope unrecorded(nullptr);
  onnx::check_is_inference(data_of(graph));
  const Function plain = onnx::in_plain_ops(graph);
  onnx::check_ops(plain);
  onnx::write_model(onnx::Emitter::model_of(plain), path);
}

}  // namespace reel
