#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reel/graph/graph.h"
#include "reel/graph/graph_data.h"

// Named dimensions: how a graph that was traced at one size comes to run at any.
namespace reel::internal {

// Every integer, in order, that a DimensionUse can refer to.
using Integers = SmallVector<std::int64_t*, 8>;
Integers integers_of(Shape& shape);
Integers integers_of(Attributes& attributes);

// A name is a word that cannot be taken for a number.
bool is_dimension_name(std::string_view name);
void check_dimension_name(std::string_view name);

// Notes in `graph` what depends on `dimension`, from a trace in which that alone was `other_size`.
// Throws kTrace if anything differs that is not proportional to it.
void learn_dimension(GraphData& graph, int dimension, GraphData other, std::int64_t other_size);

// Integer number `index`, whose example value is `value`, as a number or as "2*batch".
Extent to_extent(const GraphData& graph, const std::vector<DimensionUse>& uses, int index,
                 std::int64_t value);
std::vector<Extent> extents_of(const GraphData& graph, ValueId value);

// Such as "[batch,96]" and "f32[batch,96]".
std::string shape_text(const std::vector<Extent>& shape);
std::string type_text(const GraphData& graph, ValueId value);

// The reverse of `to_extent`, for a named one: adds to `uses`, and returns the example value.
std::int64_t from_extent(const GraphData& graph, std::string_view text, int index,
                         std::vector<DimensionUse>& uses);

using Sizes = std::map<std::string, std::int64_t>;

// `inputs`, with a number for each dimension that `sizes` names.
std::vector<TensorSpec> with_sizes(std::vector<TensorSpec> inputs, const Sizes& sizes);

// Checks a call's inputs against the graph's, and returns the size that they give each dimension.
Shape bind_dimensions(const GraphData& graph, std::span<const Tensor> inputs);

// A node's attributes, and a value's type, at those sizes.
Attributes attributes_for(const GraphData& graph, const Node& node, const Shape& sizes);
TensorType type_for(const GraphData& graph, ValueId value, const Shape& sizes);

}  // namespace reel::internal
