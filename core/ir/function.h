#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "reel/core/ir/op.h"
#include "reel/core/ir/size.h"
#include "reel/core/tensor/generator.h"
#include "reel/core/tensor/variable.h"

namespace reel::internal {

// An index into Function::values.
using ValueId = int;
using ValueIds = SmallVector<ValueId, 4>;
inline constexpr ValueId kNoValue = -1;

// A size, such as the batch, that each call may choose. The Function's numbers hold for `example`,
// and it is known to be right for the multiples of `step` from `least` to `most`.
struct Dimension {
  static constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

  std::string name;
  std::int64_t example;
  std::int64_t least = 0;
  std::int64_t most = kUnbounded;
  std::int64_t step = 1;

  bool admits(std::int64_t size) const { return size >= least && size <= most && size % step == 0; }
};

// Says how one integer in a shape or in a node's attributes depends on the dimensions. The integers
// are counted as `integers_of` lists them.
struct SizeUse {
  int integer;
  Size size;
};

// Every integer, in order, that a SizeUse can refer to.
using Integers = SmallVector<std::int64_t*, 8>;
Integers integers_of(Shape& shape);
Integers integers_of(Attributes& attributes);

// Integer number `index`, whose example value is `example`, as an expression.
Size size_of(const std::vector<SizeUse>& uses, int index, std::int64_t example);

struct Value {
  TensorType type;
  Device device = Device::cpu();
  std::vector<SizeUse> sizes;
};

struct Node {
  const Op* op;
  Attributes attributes;
  ValueIds inputs;
  ValueIds results;
  std::vector<SizeUse> sizes;
  bool passes_gradient = true;  // False for an op that ran under a NoGrad.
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

// A computation in which each value is defined once, and each node follows those that it reads. It
// is a whole graph, or the body of an op. A body has no dimensions, Variables or draws of its own:
// its op passes it all that it needs.
struct Function {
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
  const TensorType& input_type(std::size_t i) const { return type(inputs[i].value); }
  const TensorType& output_type(std::size_t i) const { return type(outputs[i].value); }

  ValueId add_value(const TensorType& type, Device device);

  TypeRefs types_of(const ValueIds& operands) const;
  // Runs the op's shape rule on values of this Function.
  Types result_types(const Op& op, const Attributes& attributes, const ValueIds& operands) const;

  // The values that a call is given: the inputs, then what the Variables hold, then the draws.
  ValueIds sources() const;
  // The values that a call returns, and then those that it assigns.
  ValueIds results() const;
  // Makes those `replacement[value]` instead.
  void redirect_results(const std::vector<ValueId>& replacement);
};

inline Body as_body(Function function) {
  return std::make_shared<const Function>(std::move(function));
}

// Calls `visit(body)` for each Body among the attributes, which it may replace if they can change.
void for_each_body(auto& attributes, const auto& visit) {
  for (auto& attribute : attributes) {
    if (auto* body = std::get_if<Body>(&attribute)) visit(*body);
  }
}

// Whether `test` holds for any node of the Function, or of a body in it at any depth.
bool any_node(const Function& function,
              const std::function<bool(const Function& owner, const Node& node)>& test);

// How many times each value is read, by nodes and as a result of the Function.
std::vector<int> count_uses(const Function& function);

// Drops the nodes, constants and Variables that no result needs, and numbers the values afresh.
void prune(Function& function);

// Makes these values the inputs and the outputs, and prunes. What read an input now reads the
// argument, whatever made that value before.
void set_ports(Function& function, const ValueIds& inputs, const ValueIds& outputs);

// The part of `function` from `inputs` to `outputs`, as a body. The outputs may need no source of
// `function` that is not behind one of the inputs.
Function extract(Function function, const ValueIds& inputs, const ValueIds& outputs);

}  // namespace reel::internal
