#pragma once

#include <functional>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "reel/core/dispatch/context.h"
#include "reel/core/ir/builder.h"
#include "reel/core/ir/interpreter.h"

// Running Functions through the dispatcher, and making them by tracing.
namespace reel::internal {

// Applies a node's op, under a NoGrad if it was recorded under one.
Tensors apply_node(const Node& node, std::span<const Tensor> operands, Device device);

inline Tensors call_body(const Function& body, std::span<const Tensor> arguments) {
  return interpret(body, arguments, apply_node);
}

// The Function with the same inputs, Variables, draws and outputs whose nodes are what `apply`
// makes of those of `function`.
Function rebuilt(const Function& function, const ApplyNode& apply);

// Traces, for as long as it lives, a body that a rule derives from another. Such a body is given
// all that it needs as arguments.
class DerivedBody {
 public:
  // An argument of the body.
  Tensor argument(const TensorType& type, Device device) {
    return builder_.placeholder(type, device);
  }
  // One like each input of `body`.
  Tensors arguments_of(const Function& body);

  const Function& recorded() const { return builder_.recorded(); }
  ValueIds values_of(std::span<const Tensor> tensors) {
    return builder_.values_of(tensors, "a body");
  }

  Body finish(const ValueIds& inputs, const ValueIds& outputs) const;
  Body finish(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    return finish(values_of(inputs), values_of(outputs));
  }

 private:
  Builder builder_{Builder::Mode::kTracing};
  TraceScope scope_{builder_};
};

// Traces a user's C++ function as the body of an op. The tensors that it captures, the Variables
// that it uses and the draws that it makes all become operands of that op.
class BodyBuilder final : public Builder {
 public:
  // Values of the body, and the tensors outside it that its op passes for them.
  struct Operands {
    ValueIds inner;
    Tensors outer;

    void append(const Operands& more);
  };

  BodyBuilder() : Builder(Mode::kTracing) {}

  using Builder::assign;
  using Builder::forget_assignments;
  using Builder::read;
  // Flags belong to the code around the body.
  bool read(const Flag& flag) override;
  void assign(const Flag& flag, bool value) override;

  // The Variables that have been assigned, in the order of their first use.
  std::vector<Variable> assigned() const;

  // Call these once the tracing has ended, since they read Variables and make draws outside it.
  Operands operands_for(const std::vector<Variable>& variables) const;
  Operands new_draws() const;
  // The captured tensors, and the Variables that are not among `passed`.
  Operands captures(const std::vector<Variable>& passed = {}) const;

  Body body(const ValueIds& inputs, const ValueIds& outputs) const {
    return as_body(extract(recorded(), inputs, outputs));
  }

 private:
  ValueId capture(const Tensor& tensor, std::string_view user) override;

  Recorder* outer_ = context.recorder;
  Operands tensors_;
  // The same elements with another history are another operand.
  std::map<std::tuple<const TensorData*, const Origin*, int>, ValueId> known_;
};

}  // namespace reel::internal
