#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "reel/core/base/handle.h"
#include "reel/core/tensor/tensor.h"

namespace reel {

class Variable;

namespace internal {
struct VariableState;
VariableState& state_of(const Variable& variable);
Variable variable_of(VariableState& state);
}  // namespace internal

// How a Variable starts.
struct VariableOptions {
  // Whether `backward` gives it a gradient. Only floating-point and complex ones can be trainable.
  bool trainable = true;
  // What graphs and error messages call it. A module names its Variables by their paths.
  std::string name = {};
};

// A tensor that can be replaced: the only thing in Reel that changes. It is usable wherever a
// Tensor is. Copies refer to the same Variable, and it has one writer at a time.
class Variable {
 public:
  explicit Variable(const Tensor& value, const VariableOptions& options = {});

  // Use `assign`. Assigning another Variable makes this handle refer to that one.
  Variable& operator=(const Tensor& value) = delete;

  // The current value, through which gradients reach this Variable if it is trainable.
  operator Tensor() const;

  // The current value, without history. Later assignments do not change it.
  Tensor value() const;

  // Replaces the value by one of the same shape, dtype and device, whose history is dropped.
  void assign(const Tensor& value) const;

  // Its options, and the ways to change them.
  bool trainable() const;
  void set_trainable(bool trainable) const;

  const std::string& name() const;
  void set_name(std::string name) const;

  // Converts the value, and the optimizer state that goes with it.
  void to(DType dtype) const;
  void to(Device device) const;

  // A new Variable with the same value and options.
  Variable clone() const;

  // Whether the two are copies of one Variable.
  bool aliases(const Variable& other) const { return state_ == other.state_; }

  // As in Tensor.
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  std::int64_t rank() const { return std::ssize(shape()); }
  std::int64_t size() const { return element_count(shape()); }
  std::int64_t size(std::int64_t axis) const;
  Tensor operator[](std::int64_t index) const { return Tensor(*this)[index]; }
  Tensor operator[](std::floating_point auto index) const = delete;
  template <Element T>
  bool is() const {
    return dtype() == dtype_of<T>;
  }
  template <Element T>
  T item() const {
    return value().item<T>();
  }
  template <Element T>
  std::vector<T> to_vector() const {
    return value().to_vector<T>();
  }
  template <typename Range>
  void copy_to(Range&& out) const {
    value().copy_to(std::forward<Range>(out));
  }

 private:
  friend internal::VariableState& internal::state_of(const Variable& variable);
  friend Variable internal::variable_of(internal::VariableState& state);

  explicit Variable(internal::Ref<internal::HandleState> state) : state_(std::move(state)) {}

  internal::Handle<internal::VariableState> state_;
};

// A Variable with the name that it has in a module, an optimizer or a graph.
struct NamedVariable {
  std::string name;
  Variable variable;
};

}  // namespace reel
