#include "reel/graph/onnx/import/evaluator.h"

#include <set>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/context.h"

namespace reel::internal::onnx {
namespace {

// All the shape arithmetic of one model may read and write this many elements.
constexpr std::int64_t kBudget = 1 << 22;

}  // namespace

void Evaluator::describe(const Tensor& traced, const std::string& name, const Tensor& value) {
  sources_[builder_.id_of(traced)] = {name, value};
}

void Evaluator::catch_up() {
  const GraphData& graph = builder_.recorded();
  for (; constants_seen_ < graph.constants.size(); ++constants_seen_)
    known_[graph.constants[constants_seen_].value] = graph.constants[constants_seen_].tensor;
  for (; nodes_seen_ < graph.nodes.size(); ++nodes_seen_) {
    for (const ValueId result : graph.nodes[nodes_seen_].results) producers_[result] = nodes_seen_;
  }
}

// The nodes that have yet to run, in order.
std::vector<std::size_t> Evaluator::steps_to(ValueId goal) {
  std::set<std::size_t> steps;
  for (ValueIds wanted = {goal}; !wanted.empty();) {
    const ValueId value = wanted.back();
    wanted.pop_back();
    if (known_.contains(value)) continue;
    if (const auto producer = producers_.find(value); producer != producers_.end()) {
      const ValueIds& inputs = builder_.recorded().nodes[producer->second].inputs;
      if (steps.insert(producer->second).second) wanted.append(inputs.begin(), inputs.end());
      continue;
    }
    const auto source = sources_.find(value);
    if (source == sources_.end()) refuse("a shape or a setting depends on a random draw");
    const auto& [name, given] = source->second;
    if (!given.defined()) {
      refuse("a shape or a setting depends on the values of the input ", excerpt(name),
             ", so the model loads only with an example of it");
    }
    known_[value] = fixed_[name] = given;
  }
  return {steps.begin(), steps.end()};
}

void Evaluator::spend(std::int64_t elements) {
  if (elements > kBudget - spent_) refuse("working out shapes takes over ", kBudget, " elements");
  spent_ += elements;
}

Tensor Evaluator::evaluate(const Tensor& tensor) {
  spend(tensor.size());
  if (!data_of(tensor).is_traced()) return tensor;
  catch_up();
  const GraphData& graph = builder_.recorded();
  const RecorderScope untraced(nullptr);
  for (const std::size_t step : steps_to(builder_.id_of(tensor))) {
    const Node& node = graph.nodes[step];
    // These can take far more steps than they have elements.
    if (node.op->terms != nullptr || (node.op->decompose != nullptr && !is_loop(node.op->kind)))
      refuse("a shape or a setting depends on a ", node.op->name,
             ", which Reel does not run as it loads");
    Tensors inputs;
    for (const ValueId input : node.inputs) inputs.push_back(known_.at(input));
    for (const Tensor& input : inputs) spend(input.size());
    for (const ValueId result : node.results) spend(graph.type(result).count());
    const Tensors results = apply_all(*node.op, inputs, node.attributes);
    for (std::size_t i = 0; i < results.size(); ++i) known_[node.results[i]] = results[i];
  }
  return known_.at(builder_.id_of(tensor));
}

}  // namespace reel::internal::onnx
