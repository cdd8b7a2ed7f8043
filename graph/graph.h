#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "reel/core/base/handle.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/variable.h"

namespace reel {

class Graph;

namespace internal {
struct Function;
struct GraphState;
// Gives the graph for sizes at which another is not known to be right. Its Variables only lend
// their names, by which the other's take their places.
using OtherSizes = std::function<Function(const std::map<std::string, std::int64_t>& sizes)>;
Graph make_graph(Function data, OtherSizes other_sizes = {});
const Function& data_of(const Graph& graph);
}  // namespace internal

// The extent of an axis of a graph's input or output: a number, or the name of a dimension, such
// as "batch", that each call may choose.
struct Extent {
  Extent(std::integral auto fixed) : size(fixed) {}
  Extent(const char* dimension) : name(dimension) {}
  Extent(std::string dimension) : name(std::move(dimension)) {}

  bool operator==(const Extent&) const = default;

  std::int64_t size = -1;  // -1 where it is named.
  std::string name;        // An output's may be a formula, such as "8*batch" or "floor(height/2)".
};

// An input or output of a graph.
struct TensorSpec {
  std::string name = {};
  std::vector<Extent> shape = {};
  DType dtype = DType::kF32;
  Device device = default_device();
};

// An input or output for `Tape::to_graph`.
struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// A recorded computation: a function from its inputs to its outputs, which may also update its
// Variables. It never changes, and copies share it. `nn::clone` of a module that holds one gives
// the clone a graph with Variables of its own.
class Graph {
 public:
  // In the order of a call's arguments and results.
  std::vector<TensorSpec> inputs() const;
  std::vector<TensorSpec> outputs() const;

  // The Variables of the program that recorded it, or its own if it was loaded from a file.
  std::vector<NamedVariable> variables() const;

  // The trainable ones, for an optimizer.
  std::vector<Variable> parameters() const;

  // Runs it op by op. `compile(graph)` gives a faster function with the same results.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
  std::vector<Tensor> operator()(const std::convertible_to<Tensor> auto&... inputs) const {
    return (*this)(std::vector<Tensor>{inputs...});
  }

 private:
  friend Graph internal::make_graph(internal::Function data, internal::OtherSizes other_sizes);
  friend const internal::Function& internal::data_of(const Graph& graph);

  explicit Graph(internal::Ref<internal::HandleState> state) : state_(std::move(state)) {}

  internal::Handle<internal::GraphState> state_;
};

// Writes the graph as JSON, with the present values of its Variables. Large tensors go into a
// safetensors file beside it. If that fails, or the program is killed, an earlier pair stays whole.
void save_graph(const Graph& graph, const std::filesystem::path& path);

// Reads it back. Throws kFile, naming the node and the cause, unless every op passes its checks.
// A file does not say where it ran, and loads onto any device.
Graph load_graph(const std::filesystem::path& path, Device device = default_device());

}  // namespace reel
