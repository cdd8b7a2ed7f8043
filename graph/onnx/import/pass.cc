#include "reel/graph/onnx/import/pass.h"

#include <algorithm>
#include <ranges>

#include <absl/cleanup/cleanup.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ir/builder.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

// A loop that has to be unrolled, and a branch that has to be tried twice, may add this many nodes.
constexpr std::int64_t kMostRepeatedNodes = 1 << 15;

// More elements than any load may work on, and few enough to add.
constexpr std::int64_t kHuge = std::int64_t{1} << 60;

// Whether it can take far more steps than it has elements, or gives other values each time.
bool is_dear(const Op& op) {
  return op.terms != nullptr || (op.decompose != nullptr && !is_loop(op.kind)) ||
         &op == &kUniform || &op == &kNormal;
}

}  // namespace

Pass::Pass(const Model& model, TensorMap& fixed)
    : model_(model),
      evaluator_(std::bind_front(&Pass::apply, this), fixed),
      most_nodes_(kMostRepeatedNodes) {
  for_each_node(model, [&](const ModelNode&) { most_nodes_ += 4; });
}

void Pass::define(const std::string& name, const Tensor& value) {
  if (!scopes_.back().emplace(name, value).second)
    refuse("the name ", excerpt(name), " is defined twice");
}

void Pass::define(const std::string& name, const Tensor& traced, const Tensor& known) {
  define(name, traced);
  evaluator_.describe(traced, name, known);
}

Tensor Pass::lookup(const std::string& name) const {
  if (name.empty()) return {};
  for (const auto& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  refuse("it reads ", excerpt(name), ", which nothing before it defines");
}

// A tensor of a loop's body cannot leave it, so there the probes have to do.
void Pass::assume(const std::function<Tensor()>& holds) {
  if (!context.is_probing || context.recorder != recorder_) return;
  assumed_ = assumed_.defined() ? assumed_ & holds() : holds();
}

std::vector<Tensor> Pass::run() {
  std::vector<Tensor> outputs = run_nodes(model_);
  if (!assumed_.defined()) return outputs;
  const Tensor checked =
      take(expand_dims(assumed_, 0), where(assumed_, 0, scalar(kOtherCase, Device::cpu())), 0);
  for (Tensor& output : outputs) output = where(checked, output, output);
  return outputs;
}

std::vector<Tensor> Pass::run_subgraph(const Model& subgraph, std::span<const Tensor> arguments) {
  if (subgraph.inputs.size() != arguments.size())
    refuse("its graph takes ", subgraph.inputs.size(), " inputs, and is given ", arguments.size());
  scopes_.emplace_back();
  const absl::Cleanup leave = [&] { scopes_.pop_back(); };
  for (std::size_t i = 0; i < arguments.size(); ++i) define(subgraph.inputs[i].name, arguments[i]);
  for (const Initializer& initializer : subgraph.initializers)
    define(initializer.name, initializer.value);
  return run_nodes(subgraph);
}

std::vector<Tensor> Pass::run_nodes(const Model& graph) {
  nodes_run_ += 1 + std::ssize(graph.nodes) + std::ssize(graph.inputs);
  if (nodes_run_ > most_nodes_ + std::ssize(model_.inputs))
    refuse("unrolling its loops and branches takes over ", most_nodes_, " nodes");
  for (const ModelNode& node : graph.nodes)
    with_context([&] { return label_of(node); }, [&] { trace(node); });
  return map_each(graph.outputs, [&](const Declaration& output) {
    return with_context([&] { return "output " + excerpt(output.name); },
                        [&] { return lookup(output.name); });
  });
}

std::vector<Tensor> Pass::apply(const ModelNode& node, std::vector<Tensor> inputs) {
  NodeCall call(node, std::move(inputs), *this);
  Outputs results = find_operator(node.type)->run(call);
  call.finish();
  return results;
}

void Pass::trace(const ModelNode& node) {
  if (node.outputs.empty()) refuse("it has no outputs");
  const Function& recorded = dynamic_cast<const Builder&>(*context.recorder).recorded();
  const std::size_t first_new = recorded.nodes.size();
  Evaluator::Step step{
      &node, map_each(node.inputs, [&](const std::string& name) { return lookup(name); })};
  step.outputs = apply(node, step.inputs);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= step.outputs.size() || !step.outputs[i].defined())
      refuse("its output ", i, " is not supported");
    define(node.outputs[i], step.outputs[i]);
  }

  for (const Node& op : std::span(recorded.nodes).subspan(first_new)) {
    // The limits are for the least sizes of the named dimensions, and not for a probe's.
    for (const ValueId result : op.results) {
      if (!context.is_probing) check_size(recorded.type(result));
    }
    if (is_dear(*op.op)) step.dear_op = op.op;
    for (const ValueIds* values : {&op.inputs, &op.results}) {
      for (const ValueId value : *values)
        step.elements =
            std::min(step.elements + std::min(recorded.type(value).count(), kHuge), kHuge);
    }
  }
  evaluator_.add(std::move(step));
}

}  // namespace reel::internal::onnx
