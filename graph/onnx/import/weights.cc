#include "reel/graph/onnx/import/weights.h"

#include <optional>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/ops.h"
#include "reel/graph/onnx/import/sharing.h"
#include "reel/graph/onnx/import/uses.h"

namespace reel::internal::onnx {
namespace {

// A mask holds an infinity, or a huge number in place of one.
bool is_mask(const Tensor& value) {
  const double limit = value.is<Float16>() ? 65504 : 1e9;
  return !all(abs(value) < limit).item<bool>();
}

// Whether it is trainable, or nothing for a constant.
std::optional<bool> guess(const Initializer& initializer, const Uses& uses) {
  using enum Initializer::Origin;
  const auto& [name, value, trainable, origin] = initializer;
  if (trainable) return trainable;
  if (!is_floating(value.dtype()) || value.size() == 0 || is_mask(value)) return std::nullopt;
  // A number with several readers may have been merged with constants.
  if (origin == kParameter && (value.rank() > 0 || uses.readers == 1)) return !uses.as_statistic;
  if (value.rank() == 0) return std::nullopt;
  // PyTorch calls what it has worked out itself "val_1" and so on. That is a weight, perhaps
  // transposed, if a product reads it or its elements differ.
  if (name.starts_with("val_") && origin != kFoldedParameter && !uses.as_factor &&
      is_uniform(value))
    return std::nullopt;
  return uses.as_weight && !uses.as_statistic && origin != kBuffer;
}

}  // namespace

std::map<std::string, Variable> make_variables(const Model& model,
                                               const std::map<std::string, bool>& chosen) {
  UseMap uses = find_uses(model);
  std::map<std::string, Variable> variables;
  for (const Initializer& initializer : model.initializers) {
    const std::string& name = initializer.name;
    const std::optional<bool> trainable =
        chosen.contains(name) ? chosen.at(name) : guess(initializer, uses[name]);
    if (!trainable) continue;
    with_context([&] { return "initializer " + excerpt(name); },
                 [&] { variables.emplace(name, Variable(initializer.value, {*trainable, name})); });
  }
  for (const auto& [name, trainable] : chosen) {
    if (!variables.contains(name))
      refuse("OnnxOptions::trainable names ", excerpt(name), ", and it has no such initializer");
  }
  return variables;
}

}  // namespace reel::internal::onnx
