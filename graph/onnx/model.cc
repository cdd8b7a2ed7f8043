#include "reel/graph/onnx/model.h"

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"

namespace reel::internal::onnx {

void for_each_subgraph(const ModelNode& node,
                       const std::function<void(const Model& subgraph)>& visit) {
  for (const auto& [name, value] : node.attributes) {
    if (const Subgraph* subgraph = std::get_if<Subgraph>(&value)) visit(**subgraph);
  }
}

void for_each_node(const Model& model, const std::function<void(const ModelNode& node)>& visit) {
  for (const ModelNode& node : model.nodes) {
    for_each_subgraph(node, [&](const Model& subgraph) { for_each_node(subgraph, visit); });
    visit(node);
  }
}

std::string label_of(const ModelNode& node) {
  return to_text("node ",
                 excerpt(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name),
                 " (", node.type, ')');
}

}  // namespace reel::internal::onnx
