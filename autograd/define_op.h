#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_type.h"

namespace reel {
namespace internal {

class UserOp;

// What a rule returns: one value, or a vector of them.
template <typename T>
struct OneOrMany : std::vector<T> {
  OneOrMany(T one) : std::vector<T>{std::move(one)} {}
  OneOrMany(std::vector<T> many) : std::vector<T>(std::move(many)) {}
};

}  // namespace internal

// A number that tunes an op, and that a saved graph keeps.
struct OpAttribute {
  std::string name;
  double value = 0;
};

// One call of a user's op, as its shape rule sees it.
class OpContext {
 public:
  // Both throw kInvalidArgument if there is no such one.
  const TensorType& input_type(std::size_t i) const;
  double attribute(std::string_view name) const;

 private:
  friend class internal::UserOp;
  friend class KernelContext;
  friend class DerivativeContext;

  // Throws unless `i` is below `count`.
  std::size_t checked(const char* role, std::size_t i, std::size_t count) const;

  const internal::UserOp* op_ = nullptr;
  std::vector<double> attributes_;
  std::vector<TensorType> types_;  // Of the inputs, and then of the outputs once they are known.
};

// As its kernel sees it. Elements are in row-major order, and the outputs start as zeros. T must be
// exactly the element type.
class KernelContext : public OpContext {
 public:
  const TensorType& output_type(std::size_t i) const;

  template <Element T>
  std::span<const T> input(std::size_t i) const {
    return {static_cast<const T*>(elements(input_type(i), dtype_of<T>)), count(input_type(i))};
  }
  template <Element T>
  std::span<T> output(std::size_t i) const {
    return {static_cast<T*>(elements(output_type(i), dtype_of<T>)), count(output_type(i))};
  }

 private:
  friend class internal::UserOp;

  static std::size_t count(const TensorType& type) { return type.count(); }
  void* elements(const TensorType& type, DType wanted) const;

  std::vector<void*> elements_;
};

// As its derivative rules see it.
class DerivativeContext : public OpContext {
 public:
  const Tensor& input(std::size_t i) const;
  const Tensor& output(std::size_t i) const;

 private:
  friend class internal::UserOp;

  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

// All that `define_op` needs to know.
struct OpDefinition {
  // Returns a tensor, or a vector of them. An undefined one stands for zeros.
  using Rule = std::function<internal::OneOrMany<Tensor>(const DerivativeContext& call,
                                                         const std::vector<Tensor>& derivatives)>;

  // Letters, digits, '_' and '.'. Graphs and errors call the op "user.<name>".
  std::string name = {};
  int inputs = 1;
  std::vector<OpAttribute> attributes = {};  // With their default values.

  // Checks a call, throwing if it is wrong, and gives the type of the output, or a vector of them.
  std::function<internal::OneOrMany<TensorType>(const OpContext& call)> shape = {};

  // Fills the outputs. They must depend on the inputs and attributes alone, because calls may be
  // merged, dropped or made ahead of time. Any thread may run it, and several at once.
  std::function<void(const KernelContext& call)> cpu = {};

  // The inputs' gradients from the outputs', and the outputs' tangents from the inputs'. Either
  // one, if it is written with ops that have derivatives, gives the other and all higher
  // derivatives.
  Rule vjp = {};
  Rule jvp = {};

  // Whether, given one more leading axis on every input, the op works on each position of it apart.
  // If so `vmap` calls the kernel once, and otherwise once for each example.
  bool maps_leading_axes = false;
};

// A primitive of the user's own. It works wherever a built-in op does.
class CustomOp {
 public:
  // For an op with one output, and for any.
  Tensor operator()(const std::convertible_to<Tensor> auto&... inputs) const {
    return only_output(apply({inputs...}));
  }
  std::vector<Tensor> apply(const std::vector<Tensor>& inputs) const;

  // The same op with another value for an attribute.
  CustomOp with(std::string_view attribute, double value) const;

 private:
  friend CustomOp define_op(OpDefinition definition);

  explicit CustomOp(const internal::UserOp& op);
  Tensor only_output(const std::vector<Tensor>& outputs) const;

  const internal::UserOp* op_;
  std::vector<double> attributes_;
};

// Registers an op for as long as the program runs, after which graphs that use it can be loaded. A
// name can be defined once, so keep the result in a global or a static.
CustomOp define_op(OpDefinition definition);

}  // namespace reel
