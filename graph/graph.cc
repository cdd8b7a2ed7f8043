#include "reel/graph/graph.h"

#include "reel/core/apply.h"
#include "reel/core/column.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph_data.h"

namespace reel {
namespace internal {
namespace {

std::vector<TensorSpec> specs_of(const GraphData& graph, const std::vector<Port>& ports) {
  return column(ports, [&](const Port& port) {
    return TensorSpec{port.name, extents_of(graph, port.value), graph.type(port.value).dtype,
                      graph.values[port.value].device};
  });
}

}  // namespace

Graph make_graph(GraphData data) { return Graph(std::make_shared<GraphData>(std::move(data))); }

const GraphData& data_of(const Graph& graph) { return *graph.data_; }

}  // namespace internal

using namespace internal;

std::vector<TensorSpec> Graph::inputs() const { return specs_of(*data_, data_->inputs); }
std::vector<TensorSpec> Graph::outputs() const { return specs_of(*data_, data_->outputs); }

std::vector<NamedVariable> Graph::variables() const {
  return column(data_->variables,
                [](const VariableSlot& slot) { return NamedVariable{slot.name, slot.variable}; });
}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs) const {
  const GraphData& graph = *data_;
  const Shape sizes = bind_dimensions(graph, inputs);

  std::vector<Tensor> values(graph.values.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].value] = inputs[i];
  for (const VariableSlot& slot : graph.variables) values[slot.before] = slot.variable;
  for (const Constant& constant : graph.constants) values[constant.value] = constant.tensor;
  for (const Draw& draw : graph.draws)
    values[draw.value] = draw.next(graph.values[draw.value].device);

  std::vector<int> uses_left = count_uses(graph);
  for (const Node& node : graph.nodes) {
    Tensors operands;
    for (const ValueId input : node.inputs) {
      operands.push_back(--uses_left[input] > 0 ? values[input] : std::move(values[input]));
    }
    const Tensors results = apply_all(*node.op, operands, attributes_for(graph, node, sizes),
                                      graph.values[node.results[0]].device);
    for (std::size_t i = 0; i < results.size(); ++i) values[node.results[i]] = results[i];
  }

  for (const VariableSlot& slot : graph.variables) {
    if (slot.after != kNoValue) slot.variable.assign(values[slot.after]);
  }
  return column(graph.outputs, [&](const Port& output) { return values[output.value]; });
}

}  // namespace reel
