#include "reel/core/dispatch/bodies.h"

#include <algorithm>

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/tensor/origin.h"

namespace reel::internal {
namespace {

bool is_among(const std::vector<Variable>& variables, const Variable& wanted) {
  return std::ranges::any_of(variables, [&](const Variable& each) { return each.aliases(wanted); });
}

}  // namespace

Tensors apply_node(const Node& node, std::span<const Tensor> operands, Device device) {
  if (node.passes_gradient) return apply_all(*node.op, operands, node.attributes, device);
  const NoGrad no_grad;
  Tensors results = apply_all(*node.op, operands, node.attributes, device);
  // A loop may hand an operand back as it came.
  for (Tensor& result : results) result = without_history(result);
  return results;
}

Function rebuilt(const Function& function, const ApplyNode& apply) {
  Builder builder(Builder::Mode::kTracing);
  const TraceScope scope(builder);
  Tensors sources;
  for (const ValueId source : function.sources())
    sources.push_back(builder.placeholder(function.type(source), function.values[source].device));
  Function fresh = builder.finish(sources, interpret(function, sources, apply));

  // The Variables and the draws were inputs and outputs, and now take their own places again.
  const std::vector<Port> inputs = std::exchange(fresh.inputs, function.inputs);
  const std::vector<Port> outputs = std::exchange(fresh.outputs, function.outputs);
  fresh.variables = function.variables;
  fresh.draws = function.draws;
  auto input = inputs.begin();
  auto output = outputs.begin();
  for (Port& port : fresh.inputs) port.value = input++->value;
  for (Port& port : fresh.outputs) port.value = output++->value;
  for (VariableSlot& slot : fresh.variables) {
    slot.before = input++->value;
    if (slot.after != kNoValue) slot.after = output++->value;
  }
  for (Draw& draw : fresh.draws) draw.value = input++->value;
  return fresh;
}

Tensors DerivedBody::arguments_of(const Function& body) {
  Tensors arguments;
  for (const Port& input : body.inputs)
    arguments.push_back(argument(body.type(input.value), body.values[input.value].device));
  return arguments;
}

Body DerivedBody::finish(const ValueIds& inputs, const ValueIds& outputs) const {
  if (!recorded().variables.empty() || !recorded().draws.empty()) {
    fail(ErrorKind::kTrace, "inside a loop or a branch, the rule of a user's op cannot use a ",
         "Variable or draw random numbers; make them inputs of the op");
  }
  return as_body(extract(recorded(), inputs, outputs));
}

void BodyBuilder::Operands::append(const Operands& more) {
  inner.append(more.inner.begin(), more.inner.end());
  outer.append(more.outer.begin(), more.outer.end());
}

bool BodyBuilder::read(const Flag& flag) {
  const RecorderScope outside(outer_);
  return flag.get();
}

void BodyBuilder::assign(const Flag& flag, bool value) {
  const RecorderScope outside(outer_);
  flag.set(value);
}

ValueId BodyBuilder::capture(const Tensor& tensor, std::string_view /*user*/) {
  const auto [known, is_new] = known_.try_emplace(
      {&data_of(tensor), TensorAccess::origin(tensor).get(), TensorAccess::output(tensor)});
  if (is_new) {
    known->second = id_of(placeholder(type_of(tensor), tensor.device()));
    tensors_.append({{known->second}, {tensor}});
  }
  return known->second;
}

std::vector<Variable> BodyBuilder::assigned() const {
  std::vector<Variable> variables;
  for (const VariableSlot& slot : recorded().variables) {
    if (slot.after != kNoValue) variables.push_back(slot.variable);
  }
  return variables;
}

BodyBuilder::Operands BodyBuilder::operands_for(const std::vector<Variable>& variables) const {
  Operands operands;
  for (const VariableSlot& slot : recorded().variables) {
    if (is_among(variables, slot.variable)) operands.append({{slot.before}, {slot.variable}});
  }
  return operands;
}

BodyBuilder::Operands BodyBuilder::new_draws() const {
  Operands operands;
  for (const Draw& draw : recorded().draws)
    operands.append({{draw.value}, {draw.next(recorded().values[draw.value].device)}});
  return operands;
}

BodyBuilder::Operands BodyBuilder::captures(const std::vector<Variable>& passed) const {
  Operands operands = tensors_;
  for (const VariableSlot& slot : recorded().variables) {
    if (!is_among(passed, slot.variable)) operands.append({{slot.before}, {slot.variable}});
  }
  return operands;
}

}  // namespace reel::internal
