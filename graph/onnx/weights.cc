#include "reel/graph/onnx/weights.h"

#include <absl/container/flat_hash_set.h>

#include "reel/core/ops.h"

namespace reel::internal::onnx {
namespace {

// A mask holds an infinity, or a huge number in place of one.
bool is_mask(const Tensor& value) {
  const double limit = value.is<Float16>() ? 65504 : 1e9;
  return !all(abs(value) < limit).item<bool>();
}

// PyTorch calls what it has worked out itself "val_1" and so on. That is a weight, perhaps
// transposed, if a product reads it or its elements differ.
bool is_weight(const Initializer& initializer, bool is_factor) {
  const Tensor& value = initializer.value;
  if (!is_floating(value.dtype()) || value.rank() == 0 || value.size() == 0 || is_mask(value))
    return false;
  return !initializer.name.starts_with("val_") || is_factor ||
         (max(value) != min(value)).item<bool>();
}

}  // namespace

std::map<std::string, Variable> make_variables(const Model& model) {
  absl::flat_hash_set<std::string_view> statistics;
  absl::flat_hash_set<std::string_view> factors;
  for (const auto& [name, type, inputs, outputs, attributes] : model.nodes) {
    if (type == "BatchNormalization" && inputs.size() == 5)
      statistics.insert(inputs.begin() + 3, inputs.end());
    if ((type == "MatMul" || type == "Gemm" || type.starts_with("Conv")) && inputs.size() > 1)
      factors.insert(inputs[1]);
  }
  std::map<std::string, Variable> variables;
  for (const Initializer& initializer : model.initializers) {
    const auto& [name, value, trainable] = initializer;
    if (trainable || is_weight(initializer, factors.contains(name)))
      variables.emplace(name,
                        Variable(value, {trainable.value_or(!statistics.contains(name)), name}));
  }
  return variables;
}

}  // namespace reel::internal::onnx
