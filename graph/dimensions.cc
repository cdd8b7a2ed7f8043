#include "reel/graph/dimensions.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_join.h>

#include "reel/core/base/map_each.h"

namespace reel::internal {
namespace {

void resize(const Integers& integers, const std::vector<SizeUse>& uses, const Sizes& sizes) {
  for (const auto& [integer, size] : uses) *integers[integer] = size.at(sizes);
}

}  // namespace

Extent to_extent(const std::vector<SizeUse>& uses, int index, std::int64_t example) {
  const auto use = std::ranges::find(uses, index, &SizeUse::integer);
  return use != uses.end() ? Extent(use->size.text()) : Extent(example);
}

std::vector<Extent> extents_of(const Function& graph, ValueId value) {
  std::vector<Extent> extents;
  for (const std::int64_t extent : graph.shape(value))
    extents.push_back(
        to_extent(graph.values[value].sizes, static_cast<int>(extents.size()), extent));
  return extents;
}

std::string shape_text(const std::vector<Extent>& shape) {
  std::string text;
  for (const Extent& extent : shape)
    text += (text.empty() ? "" : ",") + (extent.name.empty() ? to_text(extent.size) : extent.name);
  return '[' + text + ']';
}

std::string type_text(const Function& graph, ValueId value) {
  return to_text(graph.type(value).dtype, shape_text(extents_of(graph, value)));
}

std::string sizes_text(const Sizes& sizes) {
  return absl::StrJoin(sizes, " and ", absl::PairFormatter(" = "));
}

std::string range_text(const Dimension& dimension) {
  return to_text(dimension.step > 1 ? to_text("the multiples of ", dimension.step) : "sizes",
                 " from ", dimension.least,
                 dimension.most == Dimension::kUnbounded ? " up" : to_text(" to ", dimension.most));
}

Sizes example_sizes(const Function& graph) {
  Sizes sizes;
  for (const Dimension& dimension : graph.dimensions) sizes[dimension.name] = dimension.example;
  return sizes;
}

Sizes smallest_sizes(const Function& graph) {
  Sizes sizes;
  for (const Dimension& dimension : graph.dimensions)
    sizes[dimension.name] =
        divide_up(std::max<std::int64_t>(dimension.least, 1), dimension.step) * dimension.step;
  return sizes;
}

std::vector<TensorSpec> with_sizes(std::vector<TensorSpec> inputs, const Sizes& sizes) {
  for (TensorSpec& input : inputs) {
    for (Extent& extent : input.shape) {
      if (const auto size = sizes.find(extent.name); size != sizes.end()) extent = size->second;
    }
  }
  return inputs;
}

Sizes bind_dimensions(const Function& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail(ErrorKind::kInvalidArgument, "the graph takes ", graph.inputs.size(), " inputs, not ",
         inputs.size());
  }
  Sizes sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, id] = graph.inputs[i];
    const TensorType& given = type_of(inputs[i]);
    TensorType expected = graph.type(id);
    std::string bound;
    for (const auto& [axis, size] : graph.values[id].sizes) {
      if (std::cmp_greater_equal(axis, given.shape.size())) break;
      const auto [known, is_new] = sizes.emplace(size.text(), given.shape[axis]);
      if (!is_new) bound += to_text(", with ", known->first, " = ", known->second);
      expected.shape[axis] = known->second;
    }
    if (inputs[i].device() != graph.values[id].device) {
      fail(ErrorKind::kDevice, "the graph's input \"", name, "\" is on ", inputs[i].device(),
           ", and the graph on ", graph.values[id].device,
           "; move the input, or trace or load the graph again");
    }
    if (given != expected) {
      fail(mismatch_kind(given, expected), "the graph's input \"", name, "\" is ", given,
           ", expected ", type_text(graph, id), bound);
    }
  }
  return sizes;
}

TensorType type_at(const Value& value, const Sizes& sizes) {
  TensorType type = value.type;
  resize(integers_of(type.shape), value.sizes, sizes);
  return type;
}

Node node_at(const Function& owner, const Node& node, const Sizes& sizes) {
  Node sized{node.op, node.attributes, node.inputs, node.results, {}, node.passes_gradient};
  resize(integers_of(sized.attributes), node.sizes, sizes);
  if (!sizes.empty())
    for_each_body(sized.attributes, [&](Body& body) { body = as_body(at_sizes(*body, sizes)); });

  const auto type = [&](ValueId value) { return type_at(owner.values[value], sizes); };
  const std::vector<TensorType> inputs = map_each(node.inputs, type);
  const Types given = node.op->result_types(
      sized.attributes, map_each(inputs, [](const TensorType& t) { return &t; }));
  if (node.results.size() != given.size())
    fail(ErrorKind::kShape, node.op->name, " has ", given.size(), " results, not ",
         node.results.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (const TensorType declared = type(node.results[i]); declared != given[i])
      fail(ErrorKind::kShape, "it is declared as ", declared, ", but ", node.op->name, " gives ",
           given[i]);
  }
  return sized;
}

Function at_sizes(const Function& function, const Sizes& sizes) {
  Function sized{{},
                 {},
                 function.inputs,
                 function.variables,
                 function.constants,
                 function.draws,
                 {},
                 function.outputs};
  sized.values = map_each(function.values, [&](const Value& value) {
    return Value{type_at(value, sizes), value.device};
  });
  sized.nodes =
      map_each(function.nodes, [&](const Node& node) { return node_at(function, node, sizes); });
  return sized;
}

}  // namespace reel::internal
