#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "reel/core/ops/operand.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/variable.h"

namespace reel {

// A gradient for each of some Variables, in the order in which they were first set.
class Gradients {
 public:
  // What iteration gives.
  struct Item {
    Variable variable;
    Tensor gradient;
  };

  // Zeros where there is none.
  Tensor operator[](const Variable& variable) const;
  // Whether it has one.
  bool contains(const Variable& variable) const;

  // The gradient must have the Variable's shape and dtype. Its history is dropped.
  void set(const Variable& variable, const Tensor& gradient);

  // As a range of Items.
  std::size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  std::vector<Item>::const_iterator begin() const { return items_.begin(); }
  std::vector<Item>::const_iterator end() const { return items_.end(); }

 private:
  std::vector<Item> items_;
  std::unordered_map<const internal::VariableState*, std::size_t> positions_;
};

// A Variable that only one side has keeps that side's gradient.
Gradients operator+(const Gradients& a, const Gradients& b);
inline Gradients& operator+=(Gradients& a, const Gradients& b) { return a = a + b; }

// The factor is a number or a tensor of rank 0.
Gradients operator*(const Gradients& gradients, const TensorOrScalar& factor);
Gradients operator*(const TensorOrScalar& factor, const Gradients& gradients);
Gradients operator/(const Gradients& gradients, const TensorOrScalar& divisor);

// The Euclidean norm of all the gradients together.
Tensor global_norm(const Gradients& gradients);

// Scales them down, if need be, to a global norm of `max_norm`.
Gradients clip_by_norm(const Gradients& gradients, const TensorOrScalar& max_norm);

}  // namespace reel
