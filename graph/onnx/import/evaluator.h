#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/io/safetensors.h"
#include "reel/core/ir/op.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

// ONNX passes shapes and axes as tensors, which exporters compute from other shapes. Those nodes
// are traced like any others. When an operator needs the numbers, this runs the nodes that lead to
// them again, eagerly.
class Evaluator {
 public:
  using RunNode =
      std::function<std::vector<Tensor>(const ModelNode& node, std::vector<Tensor> inputs)>;

  // A node that has been traced.
  struct Step {
    const ModelNode* node;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    // The elements that it reads and writes, and any op of it that is too dear to run.
    std::int64_t elements = 0;
    const Op* dear_op = nullptr;
  };

  // Inputs and Variables that turn out to be needed are added to `fixed`.
  Evaluator(RunNode run, TensorMap& fixed) : run_(std::move(run)), fixed_(fixed) {}

  // Says what an input or a Variable holds. `value` is undefined if that is not known.
  void describe(const Tensor& traced, const std::string& name, const Tensor& value);
  void add(Step step);

  // Whether the tensor follows from constants and shapes alone.
  bool is_static(const Tensor& tensor) const;

  // The elements, on the CPU. Throws if they depend on an unknown input or on a loop's turn.
  Tensor evaluate(const Tensor& tensor);

  // Throws once the elements that a load has worked on pass a limit.
  void spend(std::int64_t elements);

 private:
  struct Traced {
    Tensor tensor;  // Kept, so that its address stays its own.
    Tensor value;   // Once it is known.
    int step = -1;
    bool is_static = false;
    std::string source;  // The name of an input or a Variable.
  };

  std::vector<int> steps_to(const Tensor& goal);

  RunNode run_;
  TensorMap& fixed_;
  std::vector<Step> steps_;
  absl::flat_hash_map<const TensorData*, Traced> traced_;
  std::int64_t spent_ = 0;
};

}  // namespace reel::internal::onnx
