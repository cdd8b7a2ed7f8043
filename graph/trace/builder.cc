#include "reel/graph/trace/builder.h"

#include <algorithm>
#include <numeric>

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/graph/names.h"

namespace reel::internal {
ValueId GraphBuilder::define(const Tensor& tensor) {
  const TensorData& data = data_of(tensor);
  tensors_.push_back(without_history(tensor));
  return values_[&data] = graph_.add_value(data.layout, data.device);
}

ValueId GraphBuilder::value_of(const Tensor& tensor, std::string_view user) {
  if (const auto found = values_.find(&data_of(tensor)); found != values_.end())
    return found->second;
  if (data_of(tensor).is_traced()) fail_escaped(user);
  graph_.constants.push_back({define(tensor), without_history(tensor)});
  return graph_.constants.back().value;
}

Tensor GraphBuilder::placeholder(const TensorType& type, Device device) {
  return tensors_[define(traced_tensor(type, device))];
}

void GraphBuilder::record(const Op& op, const Attributes& attributes,
                          std::span<const Tensor> inputs, std::span<const Tensor> results) {
  Node node{&op, attributes};
  for (const Tensor& input : inputs) node.inputs.push_back(value_of(input, op.name));
  for (const Tensor& result : results) node.results.push_back(define(result));
  graph_.nodes.push_back(std::move(node));
}

VariableSlot& GraphBuilder::slot_of(const Variable& variable) {
  const VariableState& state = state_of(variable);
  const auto [slot, is_new] = slots_.emplace(&state, graph_.variables.size());
  if (is_new) {
    // A tensor of its own, since the one that the Variable holds may be known by other names too.
    const TensorData& held = *state.value;
    const Tensor before = is_tracing() ? traced_tensor(held.layout, held.device)
                                       : TensorAccess::make(make_ref<TensorData>(held));
    graph_.variables.push_back({"", variable, define(before)});
  }
  return graph_.variables[slot->second];
}

Tensor GraphBuilder::read(const Variable& variable) {
  const VariableSlot& slot = slot_of(variable);
  return tensors_[slot.after != kNoValue ? slot.after : slot.before];
}

void GraphBuilder::assign(const Variable& variable, const Tensor& value) {
  slot_of(variable).after = value_of(value, "assign");
}

bool GraphBuilder::read(const Flag& flag) {
  const auto set = std::ranges::find(flags_set_, flag, &FlagValue::flag);
  if (set != flags_set_.end()) return set->value;
  if (std::ranges::find(flags_read_, flag, &FlagValue::flag) == flags_read_.end()) {
    flags_read_.push_back({flag, flag.current()});
  }
  return flag.current();
}

void GraphBuilder::assign(const Flag& flag, bool value) {
  std::erase_if(flags_set_, [&](const FlagValue& earlier) { return earlier.flag == flag; });
  flags_set_.push_back({flag, value});
}

Tensor GraphBuilder::draw(const Generator* generator, Device device) {
  const RecorderScope unrecorded(nullptr);
  Tensor position =
      is_tracing() ? traced_tensor({DType::kU32, {4}}, device) : next_draw(generator, device);
  graph_.draws.push_back({define(position)});
  if (generator != nullptr) graph_.draws.back().generator = *generator;
  return position;
}

GraphData GraphBuilder::finish(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  ValueIds sources;
  ValueIds sinks;
  for (const Tensor& input : inputs) sources.push_back(value_of(input, "a graph's input"));
  for (const Tensor& output : outputs) sinks.push_back(value_of(output, "a graph's output"));

  // Whatever an input was on the tape, its readers now read a new value.
  GraphData graph = graph_;
  std::vector<ValueId> replacement(graph.values.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  for (const ValueId source : sources) {
    if (replacement[source] != source) {
      fail(ErrorKind::kInvalidArgument, "one tensor cannot be two inputs of a graph");
    }
    replacement[source] = graph.add_value(graph_.type(source), graph_.values[source].device);
    graph.inputs.push_back({"", replacement[source]});
  }
  for (Node& node : graph.nodes) {
    for (ValueId& input : node.inputs) input = replacement[input];
  }
  for (const ValueId sink : sinks) graph.outputs.push_back({"", sink});
  graph.redirect_results(replacement);
  prune(graph);
  assign_names(graph, {}, {});
  return graph;
}

}  // namespace reel::internal
