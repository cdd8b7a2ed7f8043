#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reel/core/ir/function.h"
#include "reel/graph/graph.h"

// Named dimensions: how a graph that was traced at one size runs at another.
namespace reel::internal {

// Integer number `index`, whose example value is `example`, as a number or as a text such as
// "2*batch".
Extent to_extent(const std::vector<SizeUse>& uses, int index, std::int64_t example);
std::vector<Extent> extents_of(const Function& graph, ValueId value);

// Such as "[batch,96]", "f32[batch,96]", "batch = 3 and length = 10" and "the multiples of 8 from
// 16 up".
std::string shape_text(const std::vector<Extent>& shape);
std::string type_text(const Function& graph, ValueId value);
std::string sizes_text(const Sizes& sizes);
std::string range_text(const Dimension& dimension);

// Each dimension at its example, and at the least size above 0 that it admits.
Sizes example_sizes(const Function& graph);
Sizes smallest_sizes(const Function& graph);

// `inputs`, with a number for each dimension that `sizes` names.
std::vector<TensorSpec> with_sizes(std::vector<TensorSpec> inputs, const Sizes& sizes);

// Checks a call's inputs against the graph's, and returns the size that they give each dimension.
Sizes bind_dimensions(const Function& graph, std::span<const Tensor> inputs);

// A value's type, and a node of `owner`, at those sizes. The node passes through its shape rule.
TensorType type_at(const Value& value, const Sizes& sizes);
Node node_at(const Function& owner, const Node& node, const Sizes& sizes);

// The Function with numbers in place of all its dimensions. Throws if an op does not take them.
Function at_sizes(const Function& function, const Sizes& sizes);

}  // namespace reel::internal
