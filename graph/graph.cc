#include "reel/graph/graph.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/core/ir/function.h"
#include "reel/graph/call.h"
#include "reel/graph/dimensions.h"

namespace reel {
namespace internal {

struct GraphState final : HandleState {
  GraphState(Function given, OtherSizes fallback)
      : data(std::move(given)), other_sizes(std::move(fallback)) {}
  Ref<HandleState> duplicate() override { return make_ref<GraphState>(data, other_sizes); }

  const Function data;
  const OtherSizes other_sizes;
};

namespace {

std::vector<TensorSpec> specs_of(const Function& graph, const std::vector<Port>& ports) {
  return map_each(ports, [&](const Port& port) {
    return TensorSpec{port.name, extents_of(graph, port.value), graph.type(port.value).dtype,
                      graph.values[port.value].device};
  });
}

Function with_variables_of(const Function& owner, Function other) {
  for (VariableSlot& slot : other.variables) {
    const auto own = std::ranges::find(owner.variables, slot.name, &VariableSlot::name);
    if (own != owner.variables.end()) slot.variable = own->variable;
  }
  return other;
}

Function for_sizes(const GraphState& graph, const Sizes& sizes) {
  for (const Dimension& dimension : graph.data.dimensions) {
    if (dimension.admits(sizes.at(dimension.name))) continue;
    if (graph.other_sizes) return with_variables_of(graph.data, graph.other_sizes(sizes));
    fail(ErrorKind::kShape, "the graph cannot run with ", dimension.name, " = ",
         sizes.at(dimension.name), ": it is known to be right only for ", range_text(dimension),
         "; trace its function, or convert its model, with this size fixed");
  }
  try {
    return at_sizes(graph.data, sizes);
  } catch (const Error& error) {
    fail(error.kind(), "the graph cannot run with ", sizes_text(sizes), ": ", error.what());
  }
}

}  // namespace

Graph make_graph(Function data, OtherSizes other_sizes) {
  return Graph(make_ref<GraphState>(std::move(data), std::move(other_sizes)));
}

const Function& data_of(const Graph& graph) { return graph.state_->data; }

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
  const Sizes sizes = bind_dimensions(state_->data, inputs);
  return sizes.empty() ? call_graph(state_->data, inputs)
                       : call_graph(for_sizes(*state_.get(), sizes), inputs);
}

}  // namespace reel
