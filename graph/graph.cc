#include "reel/graph/graph.h"

#include "reel/core/column.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph_data.h"
#include "reel/graph/interpret.h"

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

std::vector<Variable> Graph::parameters() const {
  std::vector<Variable> trainable;
  for (const VariableSlot& slot : data_->variables) {
    if (slot.variable.trainable()) trainable.push_back(slot.variable);
  }
  return trainable;
}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs) const {
  return interpret(*data_, inputs);
}

}  // namespace reel
