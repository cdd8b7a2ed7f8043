#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/dispatch/context.h"
#include "reel/graph/onnx/import/evaluator.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

// One pass through a model's nodes, inside a trace.
class Pass {
 public:
  // The inputs and Variables whose values it relies on are added to `fixed`.
  Pass(const Model& model, TensorMap& fixed);

  void define(const std::string& name, const Tensor& value);
  // For an input or a Variable. `known` may be undefined.
  void define(const std::string& name, const Tensor& traced, const Tensor& known);

  // Returns the model's outputs.
  std::vector<Tensor> run();

  // Returns the outputs of a subgraph of the present node.
  std::vector<Tensor> run_subgraph(const Model& subgraph, std::span<const Tensor> arguments);

  // Notes a bool that holds at the present sizes, and on which the trace relies. A probe may miss a
  // size at which it does not, so the graph checks it.
  void assume(const std::function<Tensor()>& holds);

  std::int64_t opset() const { return model_.opset; }
  Evaluator& evaluator() { return evaluator_; }

 private:
  Tensor lookup(const std::string& name) const;
  std::vector<Tensor> run_nodes(const Model& graph);
  void trace(const ModelNode& node);
  std::vector<Tensor> apply(const ModelNode& node, std::vector<Tensor> inputs);

  const Model& model_;
  Evaluator evaluator_;
  // The values of the model's graph, and then of each subgraph that is running.
  std::vector<absl::flat_hash_map<std::string_view, Tensor>> scopes_{1};
  const Recorder* recorder_ = context.recorder;
  Tensor assumed_;
  std::int64_t most_nodes_;
  std::int64_t nodes_run_ = 0;
};

}  // namespace reel::internal::onnx
