#include "reel/graph/onnx/export/emitter.h"

#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/modules.h"
#include "reel/graph/onnx/export/translations.h"
#include "reel/graph/saving.h"

namespace reel::internal::onnx {
namespace {

constexpr std::int64_t kOpset = 20;
constexpr std::int64_t kMostSharedElements = 8;

void drop_unneeded_nodes(Model& model) {
  absl::flat_hash_set<std::string> needed;
  for (const Declaration& output : model.outputs) needed.insert(output.name);
  const auto is_unneeded = [&](const ModelNode& node) {
    return std::ranges::none_of(node.outputs,
                                [&](const std::string& output) { return needed.contains(output); });
  };
  const auto need_inputs = [&](const ModelNode& node) {
    needed.insert(node.inputs.begin(), node.inputs.end());
  };
  for (const ModelNode& node : std::views::reverse(model.nodes)) {
    if (is_unneeded(node)) continue;
    need_inputs(node);
    for_each_subgraph(node, [&](const Model& subgraph) { for_each_node(subgraph, need_inputs); });
  }
  std::erase_if(model.nodes, is_unneeded);
}

}  // namespace

Emitter::Emitter(const Function& graph)
    : graph_(graph), model_{kOpset}, scope_{&graph, Names(graph.values.size())} {
  for (const auto& [name, value] : graph.inputs) {
    scope_.names[value] = unique_.claim(name);
    model_.inputs.push_back({name, graph.type(value).dtype, extents_of(graph, value)});
  }
  for (const Port& output : graph.outputs) {
    if (unique_.claim(output.name) != output.name)
      fail(ErrorKind::kInvalidArgument, "save_onnx: an input and an output cannot share the name ",
           excerpt(output.name));
  }
  for (const auto& [name, value] : graph.inputs) {
    for (const auto& [axis, size] : graph.values[value].sizes)
      reusable_.sizes[size.text()] =
          add("Shape", {name}, {{"start", std::int64_t{axis}}, {"end", std::int64_t{axis + 1}}});
  }
  for (const VariableSlot& slot : graph.variables) {
    const std::string& name = scope_.names[slot.before] = unique_.claim(slot.name);
    model_.initializers.push_back({name, present_value(graph, slot), slot.variable.trainable()});
  }
}

Model Emitter::finish() {
  Names results = write_nodes();
  prefix_.clear();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [name, value] = graph_.outputs[i];
    const std::string checked = check_ranges(results[i]);
    model_.nodes.push_back({unique_.claim("Identity"), "Identity", {checked}, {name}});
    model_.outputs.push_back({name, graph_.type(value).dtype, extents_of(graph_, value)});
  }
  drop_unneeded_nodes(model_);
  return std::move(model_);
}

// ONNX cannot declare the sizes for which a graph is right, so at any other an output fails.
std::string Emitter::check_ranges(const std::string& output) {
  std::string checked = output;
  for (const Dimension& dimension : graph_.dimensions) {
    std::string outside;
    const auto add_case = [&](const char* comparison, const std::string& a, std::int64_t b) {
      const std::string holds = add(comparison, {a, integers({b})});
      outside = outside.empty() ? holds : add("Or", {outside, holds});
    };
    const std::string size = integer(Size::named(dimension.name));
    if (dimension.least > 0) add_case("Less", size, dimension.least);
    if (dimension.most != Dimension::kUnbounded) add_case("Greater", size, dimension.most);
    if (dimension.step > 1) add_case("Greater", add("Mod", {size, integers({dimension.step})}), 0);
    if (outside.empty()) continue;
    const std::string zero = zero_unless(outside);
    // A runtime's error gives the name of the node that failed.
    model_.nodes.back().name =
        unique_.claim(to_text(dimension.name, " takes only ", range_text(dimension)));
    checked = add("Reshape", {checked, add("Add", {add("Shape", {checked}), zero})},
                  {{"allowzero", std::int64_t{1}}});
  }
  return checked;
}

Names Emitter::write_nodes() {
  const Function& function = *scope_.function;
  for (const auto& [value, tensor] : function.constants) scope_.names[value] = constant(tensor);
  const std::vector<std::string_view> modules = find_modules(function);
  for (std::size_t index = 0; index < modules.size(); ++index) {
    const Node& node = function.nodes[index];
    scope_.node = &node;
    if (&function == &graph_) prefix_ = modules[index].empty() ? "" : to_text(modules[index], '/');
    const auto is_empty = [&](ValueId result) {
      return std::ranges::count(extents_of(function, result), Extent(0)) > 0;
    };
    Names results = std::ranges::all_of(node.results, is_empty)
                        ? Names(node.results.size())
                        : (*find_translation(*node.op))(*this);
    for (std::size_t i = 0; i < results.size(); ++i) {
      // Runtimes differ on what their operators do with no elements.
      if (is_empty(node.results[i])) {
        const Tensor none = zeros({0}, function.type(node.results[i]).dtype, Device::cpu());
        results[i] =
            add("Reshape", {constant(none), result_shape(i)}, {{"allowzero", std::int64_t{1}}});
      }
      scope_.names[node.results[i]] = results[i];
    }
  }
  return map_each(function.outputs, [&](const Port& output) { return scope_.names[output.value]; });
}

Names Emitter::call(const Function& body, const Names& arguments) {
  Scope outer = std::exchange(scope_, {&body, Names(body.values.size())});
  for (std::size_t i = 0; i < arguments.size(); ++i)
    scope_.names[body.inputs[i].value] = arguments[i];
  Names results = write_nodes();
  scope_ = std::move(outer);
  return results;
}

Subgraph Emitter::subgraph(const std::vector<TensorType>& inputs,
                           const std::vector<TensorType>& outputs,
                           const std::function<Names(const Names& inputs)>& write) {
  const auto declared = [](const std::string& name, const TensorType& type) {
    return Declaration{name, type.dtype, std::vector<Extent>(type.shape.size(), Extent(""))};
  };
  Model outer = std::exchange(model_, {});
  Reusable at_hand = reusable_;
  for (const TensorType& type : inputs)
    model_.inputs.push_back(declared(unique_.claim(prefix_ + "argument"), type));
  const Names results = write(map_each(model_.inputs, &Declaration::name));
  // Each output has to come from a node of its own in this graph.
  for (std::size_t i = 0; i < results.size(); ++i)
    model_.outputs.push_back(declared(add("Identity", {results[i]}), outputs[i]));
  drop_unneeded_nodes(model_);
  reusable_ = std::move(at_hand);
  return std::make_shared<const Model>(std::exchange(model_, std::move(outer)));
}

Names Emitter::inputs() const {
  return map_each(scope_.node->inputs, [&](ValueId value) { return scope_.names[value]; });
}

Size Emitter::input_extent(std::size_t i, int axis) const {
  const Value& value = scope_.function->values[scope_.node->inputs[i]];
  return size_of(value.sizes, axis, value.type.shape[axis]);
}

Size Emitter::attribute_size(int index) const {
  Attributes all = attributes();
  return size_of(scope_.node->sizes, index, *integers_of(all)[index]);
}

// ONNX's Div truncates, and ONNX Runtime's Min and Max are wrong for a large i64.
std::string Emitter::factor(const Size::Factor& part) {
  if (part.kind == Size::Factor::Kind::kName) return reusable_.sizes.at(part.text);
  const std::string a = integer(part.first);
  const std::string b = integer(part.second);
  if (part.kind == Size::Factor::Kind::kQuotient)
    return add("Div", {add("Sub", {a, add("Mod", {a, b})}), b});
  return add("Where",
             {add(part.kind == Size::Factor::Kind::kLesser ? "Less" : "Greater", {a, b}), a, b});
}

std::string Emitter::integer(const Size& size) {
  if (size.is_number()) return integers({size.at({})});
  if (const auto known = reusable_.sizes.find(size.text()); known != reusable_.sizes.end())
    return known->second;
  std::string total;
  for (const auto& [coefficient, factors] : size.terms()) {
    std::string term = coefficient != 1 || factors.empty() ? integers({coefficient}) : "";
    for (const auto& part : factors)
      term = term.empty() ? factor(*part) : add("Mul", {term, factor(*part)});
    total = total.empty() ? term : add("Add", {total, term});
  }
  return reusable_.sizes[size.text()] = total;
}

std::string Emitter::result_shape(std::size_t result) {
  const Value& value = scope_.function->values[scope_.node->results[result]];
  if (value.sizes.empty()) return integers(value.type.shape);
  Names extents;
  for (const std::int64_t extent : value.type.shape)
    extents.push_back(integer(size_of(value.sizes, static_cast<int>(extents.size()), extent)));
  return add("Concat", extents, {{"axis", std::int64_t{0}}});
}

Names Emitter::add_all(const std::string& type, Names inputs, AttributeMap attributes,
                       std::size_t outputs) {
  Names results(outputs);
  for (std::string& result : results) result = unique_.claim(prefix_ + type);
  model_.nodes.push_back({results.back(), type, std::move(inputs), results, std::move(attributes)});
  return results;
}

std::string Emitter::zero_unless(const std::string& fails) {
  return add("Gather", {integers({0}), cast(fails, DType::kI64)});
}

std::string Emitter::constant(const Tensor& value) {
  const auto make = [&] { return add("Constant", {}, {{"value", value}}); };
  if (value.size() > kMostSharedElements) return make();
  std::string& name =
      reusable_.small_constants[to_text(type_of(value), bytes_of(value, "save_onnx"))];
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
  const auto earlier = reusable_.transposes.find(x);
  const auto [source, before] = earlier != reusable_.transposes.end()
                                    ? earlier->second
                                    : std::pair(x, all_axes(order.size()));
  const Shape whole = map_each(order, [&](std::int64_t axis) { return before[axis]; });
  if (whole == all_axes(order.size())) return source;
  std::string result = add("Transpose", {source}, {{"perm", whole}});
  reusable_.transposes[result] = {source, whole};
  return result;
}

}  // namespace reel::internal::onnx
