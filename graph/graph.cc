#include "reel/graph/graph.h"

#include "reel/core/base/map_each.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/graph_data.h"
#include "reel/graph/interpret.h"

namespace reel {
namespace internal {

struct GraphState final : HandleState {
  explicit GraphState(GraphData given) : data(std::move(given)) {}
  Ref<HandleState> duplicate() override { return make_ref<GraphState>(data); }

  const GraphData data;
};

namespace {

std::vector<TensorSpec> specs_of(const GraphData& graph, const std::vector<Port>& ports) {
  return map_each(ports, [&](const Port& port) {
    return TensorSpec{port.name, extents_of(graph, port.value), graph.type(port.value).dtype,
                      graph.values[port.value].device};
  });
}

}  // namespace

Graph make_graph(GraphData data) { return Graph(make_ref<GraphState>(std::move(data))); }

const GraphData& data_of(const Graph& graph) { return graph.state_->data; }

}  // namespace internal

using namespace internal;

std::vector<TensorSpec> Graph::inputs() const {
  return specs_of(state_->data, state_->data.inputs);
}
std::vector<TensorSpec> Graph::outputs() const {
  return specs_of(state_->data, state_->data.outputs);
}

std::vector<NamedVariable> Graph::variables() const {
  return map_each(state_->data.variables,
                  [](const VariableSlot& slot) { return NamedVariable{slot.name, slot.variable}; });
}

std::vector<Variable> Graph::parameters() const {
  std::vector<Variable> trainable;
  for (const VariableSlot& slot : state_->data.variables) {
    if (slot.variable.trainable()) trainable.push_back(slot.variable);
  }
  return trainable;
}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs) const {
  return interpret(state_->data, inputs);
}

}  // namespace reel
