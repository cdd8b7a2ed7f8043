#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/io/safetensors.h"
#include "reel/graph/graph.h"
#include "reel/graph/trace/builder.h"

namespace reel::internal::onnx {

// ONNX passes shapes and axes as tensors, which exporters compute from other shapes. Those nodes
// are traced like any others. When an op needs the numbers, this runs the traced ops that lead to
// them.
class Evaluator {
 public:
  // Inputs and Variables that turn out to be needed are added to `fixed`.
  Evaluator(const GraphBuilder& builder, TensorMap& fixed) : builder_(builder), fixed_(fixed) {}

  // Says what an input or a Variable holds. `value` is undefined if that is not known.
  void describe(const Tensor& traced, const std::string& name, const Tensor& value);

  // The elements, on the CPU. Throws if they depend on an unknown input or on a random draw.
  Tensor evaluate(const Tensor& tensor);

  // Throws once the elements that a load has worked on pass a limit.
  void spend(std::int64_t elements);

 private:
  void catch_up();
  std::vector<std::size_t> steps_to(ValueId goal);

  const GraphBuilder& builder_;
  TensorMap& fixed_;
  absl::flat_hash_map<ValueId, NamedTensor> sources_;
  absl::flat_hash_map<ValueId, Tensor> known_;
  absl::flat_hash_map<ValueId, std::size_t> producers_;
  std::size_t nodes_seen_ = 0;
  std::size_t constants_seen_ = 0;
  std::int64_t spent_ = 0;
};

}  // namespace reel::internal::onnx
