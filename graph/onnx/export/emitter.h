#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "reel/graph/graph_data.h"
#include "reel/graph/names.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

// Writes the nodes of a model for a graph. Each method returns the name of the value that it makes.
class Emitter {
 public:
  // Declares the graph's inputs, Variables and constants.
  explicit Emitter(const GraphData& graph);

  // What follows stands for `node`, which is in this module.
  void begin(const Node& node, std::string_view module);
  void end(const std::string& result) { names_[node_->results[0]] = result; }

  // Declares the outputs, and drops the nodes that none of them needs.
  Model finish() &&;

  // Of the present node.
  const Attributes& attributes() const { return node_->attributes; }
  Names inputs() const;
  const std::string& input(std::size_t i) const { return names_[node_->inputs[i]]; }
  const TensorType& input_type(std::size_t i) const { return graph_.type(node_->inputs[i]); }
  const TensorType& result_type() const { return graph_.type(node_->results[0]); }

  // Lists of i64 that follow the named dimensions: the result's shape, and the one integer of the
  // attributes that `integers_of` numbers so.
  std::string result_shape();
  std::string attribute_integer(int index);
  bool depends_on_dimensions() const { return !node_->dimension_uses.empty(); }

  std::string empty_result();

  // The last of `outputs` results.
  std::string add(const std::string& type, Names inputs, AttributeMap attributes = {},
                  int outputs = 1);
  std::string number(Scalar value, DType dtype);
  std::string integers(const Shape& values);
  std::string cast(const std::string& x, DType dtype);

  // Transposes in a row are merged, so that an image keeps ONNX's layout between convolutions.
  std::string transpose(const std::string& x, const Shape& order);

 private:
  std::string constant(const Tensor& value);
  std::string sized(std::int64_t example, const std::vector<DimensionUse>& uses, int index);

  const GraphData& graph_;
  Model model_;
  UniqueNames unique_;
  Names names_;  // One to a value.
  Names dimensions_;
  std::map<std::string, std::string> small_constants_;
  std::map<std::string, std::pair<std::string, Shape>> transposes_;
  const Node* node_ = nullptr;
  std::string prefix_;
};

}  // namespace reel::internal::onnx
