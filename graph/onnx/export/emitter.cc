#include "reel/graph/onnx/export/emitter.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops/creation.h"
#include "reel/graph/dimensions.h"

namespace reel::internal::onnx {
namespace {

constexpr std::int64_t kOpset = 20;
constexpr std::int64_t kMostSharedElements = 8;

}  // namespace

Emitter::Emitter(const GraphData& graph)
    : graph_(graph),
      model_{kOpset},
      names_(graph.values.size()),
      dimensions_(graph.dimensions.size()) {
  for (const auto& [name, value] : graph.inputs) {
    names_[value] = unique_.claim(name);
    model_.inputs.push_back({name, graph.type(value).dtype, extents_of(graph, value)});
  }
  for (const Port& output : graph.outputs) {
    if (unique_.claim(output.name) != output.name)
      fail(ErrorKind::kInvalidArgument, "save_onnx: an input and an output cannot share the name ",
           excerpt(output.name));
  }
  for (const auto& [name, value] : graph.inputs) {
    for (const auto [axis, dimension] : graph.values[value].dimension_uses)
      dimensions_[dimension] =
          add("Shape", {name}, {{"start", std::int64_t{axis}}, {"end", std::int64_t{axis + 1}}});
  }
  for (const VariableSlot& slot : graph.variables) {
    names_[slot.before] = unique_.claim(slot.name);
    model_.initializers.push_back(
        {names_[slot.before], present_value(graph, slot), slot.variable.trainable()});
  }
  for (const auto& [value, tensor] : graph.constants) names_[value] = constant(tensor);
}

void Emitter::begin(const Node& node, std::string_view module) {
  node_ = &node;
  prefix_ = module.empty() ? "" : to_text(module, '/');
}

Model Emitter::finish() && {
  prefix_.clear();
  absl::flat_hash_set<std::string> needed;
  for (const auto& [name, value] : graph_.outputs) {
    model_.nodes.push_back({unique_.claim("Identity"), "Identity", {names_[value]}, {name}});
    model_.outputs.push_back({name, graph_.type(value).dtype, extents_of(graph_, value)});
    needed.insert(name);
  }
  const auto is_idle = [&](const ModelNode& node) { return !needed.contains(node.outputs.back()); };
  for (const ModelNode& node : std::views::reverse(model_.nodes)) {
    if (!is_idle(node)) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(model_.nodes, is_idle);
  return std::move(model_);
}

Names Emitter::inputs() const {
  return map_each(node_->inputs, [&](ValueId value) { return names_[value]; });
}

std::string Emitter::sized(std::int64_t example, const std::vector<DimensionUse>& uses, int index) {
  Names factors;
  for (const auto [integer, dimension] : uses) {
    if (integer != index) continue;
    example /= graph_.dimensions[dimension].example;
    factors.push_back(dimensions_[dimension]);
  }
  if (example != 1 || factors.empty()) factors.push_back(integers({example}));
  std::string product = factors[0];
  for (const std::string& factor : factors | std::views::drop(1))
    product = add("Mul", {product, factor});
  return product;
}

std::string Emitter::result_shape() {
  const Value& result = graph_.values[node_->results[0]];
  if (result.dimension_uses.empty()) return integers(result.type.shape);
  Names extents;
  for (const std::int64_t extent : result.type.shape)
    extents.push_back(sized(extent, result.dimension_uses, static_cast<int>(extents.size())));
  return add("Concat", extents, {{"axis", std::int64_t{0}}});
}

std::string Emitter::empty_result() {
  return add("Reshape", {constant(zeros({0}, result_type().dtype, Device::cpu())), result_shape()},
             {{"allowzero", std::int64_t{1}}});
}

std::string Emitter::attribute_integer(int index) {
  Attributes all = node_->attributes;
  return sized(*integers_of(all)[index], node_->dimension_uses, index);
}

std::string Emitter::add(const std::string& type, Names inputs, AttributeMap attributes,
                         int outputs) {
  Names results(outputs);
  for (std::string& result : results) result = unique_.claim(prefix_ + type);
  model_.nodes.push_back({results.back(), type, std::move(inputs), results, std::move(attributes)});
  return results.back();
}

std::string Emitter::constant(const Tensor& value) {
  const auto make = [&] { return add("Constant", {}, {{"value", value}}); };
  if (value.size() > kMostSharedElements) return make();
  std::string& name = small_constants_[to_text(type_of(value), bytes_of(value, "save_onnx"))];
  return name.empty() ? name = make() : name;
}

std::string Emitter::number(Scalar value, DType dtype) {
  return constant(full({}, value, dtype, Device::cpu()));
}

std::string Emitter::integers(const Shape& values) {
  return constant(
      tensor(std::span<const std::int64_t>(values), {std::ssize(values)}, Device::cpu()));
}

std::string Emitter::cast(const std::string& x, DType dtype) {
  return add("Cast", {x}, {{"to", number_of(dtype)}});
}

std::string Emitter::transpose(const std::string& x, const Shape& order) {
  const auto earlier = transposes_.find(x);
  const auto [source, before] =
      earlier != transposes_.end() ? earlier->second : std::pair(x, all_axes(order.size()));
  const Shape whole = map_each(order, [&](std::int64_t axis) { return before[axis]; });
  if (whole == all_axes(order.size())) return source;
  std::string result = add("Transpose", {source}, {{"perm", whole}});
  transposes_[result] = {source, whole};
  return result;
}

}  // namespace reel::internal::onnx
