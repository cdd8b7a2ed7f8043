#pragma once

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
  // `sizes` are those that the symbolic dimensions have in this trace. The inputs and Variables
  // whose values it relies on are added to `fixed`.
  Pass(const Model& model, Shape sizes, TensorMap& fixed)
      : model_(model), sizes_(std::move(sizes)), evaluator_(builder_, fixed) {}

  void define(const std::string& name, const Tensor& value);

  // For an input or a Variable. `known` may be undefined.
  void define(const std::string& name, const Tensor& traced, const Tensor& known);

  // Returns the model's outputs.
  std::vector<Tensor> run();

  // For each node, the numbers that it read from its inputs.
  const std::vector<Shape>& settings() const { return settings_; }

 private:
  Tensor lookup(const std::string& name) const;
  void run(const ModelNode& node);

  const Model& model_;
  Shape sizes_;
  const GraphBuilder& builder_ = dynamic_cast<const GraphBuilder&>(*context.recorder);
  Evaluator evaluator_;
  absl::flat_hash_map<std::string_view, Tensor> values_;
  std::vector<Shape> settings_;
};

}  // namespace reel::internal::onnx
