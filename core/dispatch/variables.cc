// The members of Variable, which consult the thread's Context.

#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/backend.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/variable.h"
#include "reel/core/tensor/variable_state.h"

namespace reel {
namespace internal {

VariableState& state_of(const Variable& variable) { return *variable.state_.get(); }

Variable variable_of(VariableState& state) { return Variable(Ref<HandleState>(&state)); }

Variable variable_viewing(const Tensor& value) {
  forbid_while_tracing("make a Variable");
  concrete_data(value, "Variable");
  const Ref<VariableState> state = make_ref<VariableState>();
  state->hold(TensorAccess::data(densify(value)));
  state->shape = value.shape();
  return variable_of(*state);
}

Ref<HandleState> VariableState::duplicate() {
  forbid_while_tracing("clone a Variable");
  Ref<VariableState> copy = make_ref<VariableState>();
  copy->hold(value_);
  copy->shape = shape;
  copy->trainable = trainable;
  copy->may_be_unsaved = may_be_unsaved;
  copy->is_stored = is_stored;
  copy->name = name;
  if (leader_state) {
    copy->follow(static_cast<VariableState*>(CloneScope::copy_of(leader_state).get()));
  }
  return copy;
}

void VariableState::follow(VariableState* leader) {
  if (leader_state) std::erase(leader_state->followers, this);
  leader_state = Ref<VariableState>(leader);
  if (leader != nullptr) leader->followers.push_back(this);
}

}  // namespace internal

namespace {

using internal::fail;
using internal::StateObserver;
using internal::TensorAccess;

internal::Ref<internal::TensorData> storable(const Tensor& value) {
  const internal::TensorData& data = internal::concrete_data(value, "Variable");
  return TensorAccess::data(data.storage->is_borrowed() ? dense_copy(data)
                                                        : internal::densify(value));
}

Tensor read(const Variable& variable) {
  StateObserver::notify(&StateObserver::on_use, variable);
  internal::Recorder* recorder = internal::context.recorder;
  return recorder != nullptr ? recorder->read(variable)
                             : TensorAccess::make(internal::state_of(variable).value());
}

// Code that is being traced may branch on what it learns, so the trace has to know of the Variable.
const internal::VariableState& guarded(const Variable& variable) {
  if (internal::is_tracing()) read(variable);
  return internal::state_of(variable);
}

void check_trainable(DType dtype) {
  if (!internal::is_inexact(dtype)) {
    fail(ErrorKind::kDTypeMismatch, "Variable: one of dtype ", dtype,
         " cannot be trainable; make it with {.trainable = false}");
  }
}

}  // namespace

Variable::Variable(const Tensor& value, const VariableOptions& options)
    : state_(internal::make_ref<internal::VariableState>()) {
  internal::forbid_while_tracing("make a Variable");
  state_->hold(storable(value));
  state_->shape = value.shape();
  state_->name = options.name;
  set_trainable(options.trainable);
  StateObserver::notify(&StateObserver::on_new, *this);
  if (internal::Recorder* recorder = internal::context.recorder) recorder->note_new_variable(value);
}

Variable::operator Tensor() const {
  if (internal::context.records_no_grad && !internal::context.keeps_history) return value();
  Tensor current = read(*this);
  if (state_->trainable && internal::context.keeps_history) {
    TensorAccess::set_origin(current, internal::Ref<internal::Origin>(state_.get()));
    StateObserver::notify(&StateObserver::on_use_with_history, *this);
  }
  return current;
}

Tensor Variable::value() const {
  // A graph can be differentiated later, and must then know that this has no history.
  return internal::context.recorder != nullptr ? apply(internal::kStopGradient, {read(*this)})
                                               : read(*this);
}

void Variable::assign(const Tensor& value) const {
  const TensorType& given = internal::type_of(value);
  const TensorType& held = state_->value()->layout;
  if (given != held) {
    fail(internal::mismatch_kind(given, held), "assign: Variable \"", name(), "\" holds ", held,
         ", and cannot take ", given);
  }
  if (value.device() != state_->value()->device) {
    fail(ErrorKind::kDevice, "assign: Variable \"", name(), "\" is on ", state_->value()->device,
         ", and the value on ", value.device(), "; move one with to()");
  }
  if (internal::innermost_level({&value, 1}, "assign") != nullptr) {
    fail(ErrorKind::kTrace, "assign: inside vmap the value for Variable \"", name(),
         "\" differs from example to example; return it, and assign outside");
  }
  internal::watch_escape(value, "the value for Variable \"", name(), '"');
  StateObserver::notify(&StateObserver::on_use, *this);
  StateObserver::notify(&StateObserver::before_assignment, *this);
  if (internal::Recorder* recorder = internal::context.recorder) recorder->assign(*this, value);
  if (internal::is_tracing()) return;
  internal::backend_for(value.device())
      .raise_late_errors(value.device(), internal::Lateness::kUnguarded);
  state_->hold(storable(value));
}

bool Variable::trainable() const { return guarded(*this).trainable; }

void Variable::set_trainable(bool trainable) const {
  internal::forbid_while_tracing("freeze or thaw a Variable");
  if (trainable) check_trainable(dtype());
  state_->trainable = trainable;
}

const std::string& Variable::name() const { return state_->name; }
void Variable::set_name(std::string name) const { state_->name = std::move(name); }

void Variable::to(DType dtype) const {
  if (internal::context.recorder != nullptr) {
    fail(ErrorKind::kTrace, "cannot convert a Variable inside a compiled function or on a Tape");
  }
  if (trainable()) check_trainable(dtype);
  state_->hold(storable(internal::converted(value(), dtype)));
  for (internal::VariableState* state : state_->followers) {
    const Variable follower = internal::variable_of(*state);
    if (!internal::is_inexact(follower.dtype()) || !internal::is_inexact(dtype)) continue;
    follower.to(internal::wide_dtype(dtype));
  }
}

void Variable::to(Device device) const {
  if (internal::context.recorder != nullptr) {
    fail(ErrorKind::kTrace, "cannot move a Variable inside a compiled function or on a Tape");
  }
  if (device != this->device()) state_->hold(storable(value().to(device)));
  for (internal::VariableState* state : state_->followers) internal::variable_of(*state).to(device);
}

Variable Variable::clone() const {
  return Variable(value(), {.trainable = trainable(), .name = name()});
}

const Shape& Variable::shape() const { return state_->shape; }
DType Variable::dtype() const { return guarded(*this).value()->layout.dtype; }
Device Variable::device() const { return guarded(*this).value()->device; }

std::int64_t Variable::size(std::int64_t axis) const {
  return shape()[internal::resolve_axis("size", axis, shape().size())];
}

}  // namespace reel
