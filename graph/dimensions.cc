#include "reel/graph/dimensions.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "reel/graph/compare.h"

namespace reel::internal {
namespace {

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) fail(ErrorKind::kShape, "a dimension is too large");
  return a;
}

void resize(const GraphData& graph, const Integers& integers, const std::vector<DimensionUse>& uses,
            const Shape& sizes) {
  for (const auto [integer, dimension] : uses) {
    *integers[integer] = checked_multiply(*integers[integer] / graph.dimensions[dimension].example,
                                          sizes[dimension]);
  }
}

}  // namespace

Integers integers_of(Shape& shape) {
  Integers integers;
  for (std::int64_t& extent : shape) integers.push_back(&extent);
  return integers;
}

Integers integers_of(Attributes& attributes) {
  Integers integers;
  for (Attribute& attribute : attributes) {
    if (auto* integer = std::get_if<std::int64_t>(&attribute)) integers.push_back(integer);
    if (auto* list = std::get_if<Shape>(&attribute)) {
      for (std::int64_t& entry : *list) integers.push_back(&entry);
    }
  }
  return integers;
}

bool is_dimension_name(std::string_view name) {
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return !name.empty() && absl::ascii_isalpha(name[0]) && std::ranges::all_of(name, in_word) &&
         name != "nan" && name != "inf";
}

void check_dimension_name(std::string_view name) {
  if (!is_dimension_name(name)) {
    fail(ErrorKind::kInvalidArgument, "a dimension cannot be named \"", name,
         "\": use a letter, then letters, digits and underscores");
  }
}

void learn_dimension(GraphData& graph, int dimension, GraphData other, std::int64_t other_size) {
  const auto& [name, size] = graph.dimensions[dimension];
  // Each proportional integer of `other` is put back to the example, so that what then remains
  // different is what a graph cannot express.
  const auto match = [&](const Integers& ours, const Integers& theirs,
                         std::vector<DimensionUse>& uses) {
    for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
      if (*ours[i] == 0 || *ours[i] % size != 0 || *theirs[i] % other_size != 0) continue;
      if (*ours[i] / size != *theirs[i] / other_size) continue;
      uses.push_back({static_cast<int>(i), dimension});
      *theirs[i] = *ours[i];
    }
  };
  for (std::size_t i = 0; i < std::min(graph.nodes.size(), other.nodes.size()); ++i) {
    match(integers_of(graph.nodes[i].attributes), integers_of(other.nodes[i].attributes),
          graph.nodes[i].dimension_uses);
  }
  std::optional<std::string> difference = find_difference(graph, other);
  for (std::size_t i = 0; i < graph.values.size() && !difference; ++i) {
    Value& value = graph.values[i];
    Shape& other_shape = other.values[i].type.shape;
    match(integers_of(value.type.shape), integers_of(other_shape), value.dimension_uses);
    if (value.type.shape != other_shape) {
      difference = to_text("a shape ", value.type.shape, " became ", other_shape);
    }
  }
  if (difference) {
    fail(ErrorKind::kTrace, "trace: only multiples of \"", name, "\" may depend on it, but from ",
         size, " to ", other_size, ", ", *difference);
  }
}

Extent to_extent(const GraphData& graph, const std::vector<DimensionUse>& uses, int index,
                 std::int64_t value) {
  std::string names;
  for (const DimensionUse& use : uses) {
    if (use.integer != index) continue;
    value /= graph.dimensions[use.dimension].example;
    names += '*' + graph.dimensions[use.dimension].name;
  }
  if (names.empty()) return value;
  return value == 1 ? names.substr(1) : to_text(value, names);
}

std::vector<Extent> extents_of(const GraphData& graph, ValueId value) {
  std::vector<Extent> extents;
  for (const std::int64_t extent : graph.shape(value)) {
    const auto index = static_cast<int>(extents.size());
    extents.push_back(to_extent(graph, graph.values[value].dimension_uses, index, extent));
  }
  return extents;
}

std::string shape_text(const std::vector<Extent>& shape) {
  std::string text;
  for (const Extent& extent : shape)
    text += (text.empty() ? "" : ",") + (extent.name.empty() ? to_text(extent.size) : extent.name);
  return '[' + text + ']';
}

std::string type_text(const GraphData& graph, ValueId value) {
  return to_text(graph.type(value).dtype, shape_text(extents_of(graph, value)));
}

std::int64_t from_extent(const GraphData& graph, std::string_view text, int index,
                         std::vector<DimensionUse>& uses) {
  std::int64_t value = 1;
  for (const std::string_view term : absl::StrSplit(text, '*')) {
    std::int64_t factor = 0;
    if (!absl::SimpleAtoi(term, &factor)) {
      const auto found = std::ranges::find(graph.dimensions, term, &Dimension::name);
      if (found == graph.dimensions.end()) {
        fail(ErrorKind::kShape, "there is no dimension \"", term, '"');
      }
      uses.push_back({index, static_cast<int>(found - graph.dimensions.begin())});
      factor = found->example;
    }
    value = checked_multiply(value, factor);
  }
  return value;
}

std::vector<TensorSpec> with_sizes(std::vector<TensorSpec> inputs, const Sizes& sizes) {
  for (TensorSpec& input : inputs) {
    for (Extent& extent : input.shape) {
      if (const auto size = sizes.find(extent.name); size != sizes.end()) extent = size->second;
    }
  }
  return inputs;
}

Shape bind_dimensions(const GraphData& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail(ErrorKind::kInvalidArgument, "the graph takes ", graph.inputs.size(), " inputs, not ",
         inputs.size());
  }
  Shape sizes = repeated(graph.dimensions.size(), -1);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, id] = graph.inputs[i];
    const TensorType& given = type_of(inputs[i]);
    TensorType expected = graph.type(id);
    std::string bound;
    for (const auto [axis, dimension] : graph.values[id].dimension_uses) {
      if (sizes[dimension] >= 0) {
        bound += to_text(", with ", graph.dimensions[dimension].name, " = ", sizes[dimension]);
      } else if (std::cmp_less(axis, given.shape.size())) {
        sizes[dimension] = given.shape[axis];
      }
      expected.shape[axis] = sizes[dimension];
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

Attributes attributes_for(const GraphData& graph, const Node& node, const Shape& sizes) {
  Attributes attributes = node.attributes;
  resize(graph, integers_of(attributes), node.dimension_uses, sizes);
  return attributes;
}

TensorType type_for(const GraphData& graph, ValueId value, const Shape& sizes) {
  TensorType type = graph.type(value);
  resize(graph, integers_of(type.shape), graph.values[value].dimension_uses, sizes);
  return type;
}

}  // namespace reel::internal
