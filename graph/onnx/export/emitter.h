#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "reel/core/ir/function.h"
#include "reel/graph/names.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

// Writes the nodes of a model for a graph. Each method returns the name of the value that it makes.
class Emitter {
 public:
  // The model of a graph whose ops all have translations. It has no node that no output needs.
  static Model model_of(const Function& graph) { return Emitter(graph).finish(); }

  // Of the present node.
  const Attributes& attributes() const { return scope_.node->attributes; }
  Names inputs() const;
  const std::string& input(std::size_t i) const { return scope_.names[scope_.node->inputs[i]]; }
  const TensorType& input_type(std::size_t i) const {
    return scope_.function->type(scope_.node->inputs[i]);
  }
  const TensorType& result_type() const { return scope_.function->type(scope_.node->results[0]); }
  Size input_extent(std::size_t i, int axis) const;
  // The one integer of the attributes that `integers_of` numbers so.
  Size attribute_size(int index) const;

  // Lists of i64 that follow the named dimensions: one size, and the shape of a result.
  std::string integer(const Size& size);
  std::string result_shape(std::size_t result = 0);

  // A node's only output, and all of them.
  std::string add(const std::string& type, Names inputs, AttributeMap attributes = {}) {
    return add_all(type, std::move(inputs), std::move(attributes), 1)[0];
  }
  Names add_all(const std::string& type, Names inputs, AttributeMap attributes,
                std::size_t outputs);
  std::string number(Scalar value, DType dtype);
  std::string integers(const Shape& values);
  std::string cast(const std::string& x, DType dtype);
  // Transposes in a row are merged, so that an image keeps ONNX's layout between convolutions.
  std::string transpose(const std::string& x, const Shape& order);
  // The i64 0, but a runtime fails to compute it if the bool holds.
  std::string zero_unless(const std::string& fails);

  // A graph with inputs and outputs of these dtypes and ranks. `write` adds its nodes, from the
  // names of its inputs, and returns its outputs.
  Subgraph subgraph(const std::vector<TensorType>& inputs, const std::vector<TensorType>& outputs,
                    const std::function<Names(const Names& inputs)>& write);
  // Adds the nodes of a body, and returns its outputs.
  Names call(const Function& body, const Names& arguments);

 private:
  // The Function that is being written, with a name for each of its values.
  struct Scope {
    const Function* function;
    Names names;
    const Node* node = nullptr;
  };

  // What is at hand in the graph that is being written. A subgraph also sees that of those around
  // it.
  struct Reusable {
    std::map<std::string, std::string> small_constants;
    std::map<std::string, std::string> sizes;
    std::map<std::string, std::pair<std::string, Shape>> transposes;
  };

  explicit Emitter(const Function& graph);
  Model finish();
  Names write_nodes();
  std::string constant(const Tensor& value);
  std::string factor(const Size::Factor& part);
  std::string check_ranges(const std::string& output);

  const Function& graph_;
  Model model_;
  UniqueNames unique_;
  Scope scope_;
  Reusable reusable_;
  std::string prefix_;
};

}  // namespace reel::internal::onnx
