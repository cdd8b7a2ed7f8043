#include "reel/core/ir/builder.h"

#include <algorithm>

#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/variable_state.h"

namespace reel::internal {
ValueId Builder::define(const Tensor& tensor) {
  const TensorData& data = data_of(tensor);
  tensors_.push_back(without_history(tensor));
  return values_[&data] = function_.add_value(data.layout, data.device);
}

ValueId Builder::value_of(const Tensor& tensor, std::string_view user) {
  if (const auto found = values_.find(&data_of(tensor)); found != values_.end())
    return found->second;
  return capture(tensor, user);
}

ValueIds Builder::values_of(std::span<const Tensor> tensors, std::string_view user) {
  ValueIds list;
  for (const Tensor& tensor : tensors) list.push_back(value_of(tensor, user));
  return list;
}

ValueId Builder::capture(const Tensor& tensor, std::string_view user) {
  if (data_of(tensor).is_traced()) fail_escaped(user);
  function_.constants.push_back({define(tensor), without_history(tensor)});
  return function_.constants.back().value;
}

Tensor Builder::placeholder(const TensorType& type, Device device) {
  type.bytes();  // It throws for a shape that is too large.
  return tensors_[define(traced_tensor(type, device))];
}

void Builder::record(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                     std::span<const Tensor> results, bool passes_gradient) {
  Node node{&op, attributes, values_of(inputs, op.name), {}, {}, passes_gradient};
  for (const Tensor& result : results) node.results.push_back(define(result));
  function_.nodes.push_back(std::move(node));
}

Tensor Builder::twin_of(const TensorData& data) const {
  return is_tracing() ? traced_tensor(data.layout, data.device) : alias_of(data);
}

ValueId Builder::add_view(const Op& op, const ValueIds& inputs) {
  const ValueId result = define(twin_of(data_of(tensors_[inputs[0]])));
  function_.nodes.push_back({&op, {}, inputs, {result}});
  return result;
}

std::size_t Builder::slot_of(const Variable& variable) {
  const VariableState& state = state_of(variable);
  const auto [slot, is_new] = slots_.emplace(&state, function_.variables.size());
  if (is_new) {
    // The tensor that the Variable holds may be known by other names too.
    function_.variables.push_back({"", variable, define(twin_of(*state.value()))});
    visible_.push_back({function_.variables.back().before});
  }
  return slot->second;
}

// The gradient of what is read after an assignment goes to the Variable, and not into the value.
Tensor Builder::read(const Variable& variable) {
  const std::size_t slot = slot_of(variable);
  const ValueId after = function_.variables[slot].after;
  Visible& visible = visible_[slot];
  if (after != visible.assigned)
    visible = {add_view(kAssigned, {add_view(kStopGradient, {after}), visible.value}), after};
  return tensors_[visible.value];
}

void Builder::assign(const Variable& variable, const Tensor& value) {
  const std::size_t slot = slot_of(variable);
  function_.variables[slot].after = value_of(value, "assign");
}

void Builder::forget_assignments() {
  for (std::size_t slot = 0; slot < visible_.size(); ++slot) {
    function_.variables[slot].after = kNoValue;
    visible_[slot] = {function_.variables[slot].before};
  }
}

bool Builder::read(const Flag& flag) {
  const auto set = std::ranges::find(flags_set_, flag, &FlagValue::flag);
  if (set != flags_set_.end()) return set->value;
  if (std::ranges::find(flags_read_, flag, &FlagValue::flag) == flags_read_.end()) {
    flags_read_.push_back({flag, flag.current()});
  }
  return flag.current();
}

void Builder::assign(const Flag& flag, bool value) {
  std::erase_if(flags_set_, [&](const FlagValue& earlier) { return earlier.flag == flag; });
  flags_set_.push_back({flag, value});
}

Tensor Builder::draw(const Generator* generator, Device device) {
  Tensor position =
      is_tracing() ? traced_tensor({DType::kU32, {4}}, device) : take_position(generator, device);
  function_.draws.push_back({define(position)});
  if (generator != nullptr) function_.draws.back().generator = *generator;
  return position;
}

Function Builder::finish(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const ValueIds sources = values_of(inputs, "a graph's input");
  const ValueIds sinks = values_of(outputs, "a graph's output");
  Function function = function_;
  set_ports(function, sources, sinks);
  return function;
}

}  // namespace reel::internal
