#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/scalar.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

class Pass;

// A node as its operator sees it. It notes what was read, so that nothing is ever ignored.
class NodeCall {
 public:
  // An input that is left out is undefined.
  NodeCall(const ModelNode& node, std::vector<Tensor> inputs, Pass& pass);

  std::int64_t opset() const { return opset_; }
  std::string_view type() const { return node_.type; }
  std::int64_t output_count() const { return std::ssize(node_.outputs); }

  bool has_output(std::size_t i) const {
    return i < node_.outputs.size() && !node_.outputs[i].empty();
  }
  std::size_t input_count() const { return inputs_.size(); }
  bool has(std::size_t i) const { return i < inputs_.size() && inputs_[i].defined(); }
  Tensor operator[](std::size_t i);
  Tensor optional(std::size_t i) { return has(i) ? (*this)[i] : Tensor(); }
  std::vector<Tensor> inputs();

  // The elements of an input that must be known as the model loads.
  Shape integers(std::size_t i);
  std::vector<double> reals(std::size_t i);
  Scalar number(std::size_t i);
  std::int64_t integer(std::size_t i);

  // Whether a tensor follows from constants and shapes alone, and the value of a bool that is
  // known.
  bool is_static(const Tensor& x) const;
  bool truth_of(const Tensor& x);
  // Has the graph check a bool that follows from the named dimensions.
  void assume(const std::function<Tensor()>& holds);
  // The outputs of the subgraph that an attribute holds.
  std::vector<Tensor> run_subgraph(std::string_view name, std::span<const Tensor> arguments = {});

  // Counts a table that the operator is about to make toward the model's limit.
  void spend(std::int64_t elements);

  bool has_attribute(std::string_view name) const { return node_.attributes.contains(name); }
  template <typename T>
  const T& attribute(std::string_view name) {
    const T* value = std::get_if<T>(&read(name));
    if (value == nullptr) refuse("its attribute \"", name, "\" is of the wrong type");
    return *value;
  }
  std::int64_t integer_or(std::string_view name, std::int64_t fallback);
  double real_or(std::string_view name, float fallback);
  Shape integers_or(std::string_view name, const Shape& fallback);
  bool flag(std::string_view name, bool fallback = false);

  // One of the texts that Reel knows for the attribute, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> known);

  // The attribute "axis", counted from the front of the first input.
  std::int64_t axis(std::int64_t fallback);

  // A list that was an attribute, and from opset `since` on is input `i`.
  std::optional<Shape> moved_list(std::string_view name, std::size_t i, std::int64_t since);
  Shape required_list(std::string_view name, std::size_t i, std::int64_t since);

  // Throws if an input or an attribute has not been read.
  void finish() const;

 private:
  const AttributeValue& read(std::string_view name);
  template <typename T>
  std::vector<T> elements(std::size_t i);

  const ModelNode& node_;
  std::int64_t opset_;
  std::vector<Tensor> inputs_;
  Pass& pass_;
  std::vector<bool> is_read_;
  std::set<std::string_view> attributes_read_;
};

}  // namespace reel::internal::onnx
