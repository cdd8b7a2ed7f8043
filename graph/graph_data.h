#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reel/core/ir/op.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

// An index into GraphData::values.
using ValueId = int;
using ValueIds = SmallVector<ValueId, 4>;
inline constexpr ValueId kNoValue = -1;

// A size, such as the batch, that each call may choose. The graph's numbers hold for `example`.
struct Dimension {
  std::string name;
  std::int64_t example;
};

// Says that one integer in a shape or in a node's attributes is proportional to a dimension. The
// integers are counted as `integers_of` lists them.
struct DimensionUse {
  int integer;
  int dimension;
};

struct Value {
  TensorType type;
  Device device = Device::cpu();
  std::vector<DimensionUse> dimension_uses;
};

struct Node {
  const Op* op;
  Attributes attributes;
  ValueIds inputs;
  ValueIds results;
  std::vector<DimensionUse> dimension_uses;
};

struct Port {
  std::string name;
  ValueId value;
};

struct VariableSlot {
  std::string name;
  Variable variable;
  ValueId before;            // What it holds when a call starts.
  ValueId after = kNoValue;  // What it is given when the call ends.
};

struct Constant {
  ValueId value;
  Tensor tensor;
};

// A hidden input: the position of one random draw.
struct Draw {
  ValueId value;
  std::optional<Generator> generator;  // Without one, the calling thread's.

  Tensor next(Device device) const { return next_draw(generator ? &*generator : nullptr, device); }
};

// A computation in which each value is defined once, and each node follows those that it reads.
struct GraphData {
  std::vector<Dimension> dimensions;
  std::vector<Value> values;
  std::vector<Port> inputs;
  std::vector<VariableSlot> variables;
  std::vector<Constant> constants;
  std::vector<Draw> draws;
  std::vector<Node> nodes;
  std::vector<Port> outputs;

  const TensorType& type(ValueId value) const { return values[value].type; }
  const Shape& shape(ValueId value) const { return type(value).shape; }

  ValueId add_value(const TensorType& type, Device device);

  // Runs the op's shape rule on values of this graph.
  Types result_types(const Op& op, const Attributes& attributes, const ValueIds& operands) const;

  // The values that a call returns or assigns.
  ValueIds results() const;

  // Makes those `replacement[value]` instead.
  void redirect_results(const std::vector<ValueId>& replacement);
};

// The Variable's value, for saving. Throws if it has been converted since the graph was recorded.
Tensor present_value(const GraphData& graph, const VariableSlot& slot);

// How many times each value is read, by nodes and as a result of the graph.
std::vector<int> count_uses(const GraphData& graph);

// Drops the nodes, constants and Variables that no result needs, and numbers the values afresh.
void prune(GraphData& graph);

}  // namespace reel::internal
