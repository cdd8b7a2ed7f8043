#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "reel/graph/graph.h"

// An ONNX file in Reel's own types, which keeps protobuf out of all but its reader and its writer.
namespace reel::internal::onnx {

struct Model;

// The graph of an attribute, such as a loop's body. It may read the values of the graphs around it.
using Subgraph = std::shared_ptr<const Model>;

// An attribute of a kind that no operator of Reel's takes, such as a sparse tensor.
struct OtherAttribute {};

using Names = std::vector<std::string>;
using AttributeValue = std::variant<std::int64_t, float, std::string, Shape, std::vector<float>,
                                    Names, Tensor, Subgraph, OtherAttribute>;
using AttributeMap = std::map<std::string, AttributeValue, std::less<>>;

struct ModelNode {
  std::string name;
  std::string type;
  Names inputs;  // An optional one that is left out is "", here and among the outputs.
  Names outputs;
  AttributeMap attributes;
};

// An input or an output. An extent with neither a size nor a name is unknown.
struct Declaration {
  std::string name;
  DType dtype;
  std::optional<std::vector<Extent>> shape;
};

struct Initializer {
  // What it was in the PyTorch module, if the exporter noted that. A folded parameter is a tensor
  // that the exporter worked out from one.
  enum class Origin : std::uint8_t { kUnknown, kParameter, kFoldedParameter, kBuffer };

  std::string name;
  Tensor value;
  std::optional<bool> trainable;  // Only a file that Reel wrote says so.
  Origin origin = Origin::kUnknown;
};

struct Model {
  std::int64_t opset = 0;
  std::vector<Declaration> inputs;
  std::vector<Initializer> initializers;
  std::vector<ModelNode> nodes;
  std::vector<Declaration> outputs;
};

// Calls `visit` on each node of the model and of its subgraphs. A node comes after those in its
// own.
void for_each_node(const Model& model, const std::function<void(const ModelNode& node)>& visit);
void for_each_subgraph(const ModelNode& node,
                       const std::function<void(const Model& subgraph)>& visit);

// Calls of the model's own functions are replaced by their nodes. Its tensors are on the CPU.
// External ones are beside `path`, which the caller adds to an error.
Model read_model(std::istream& file, const std::filesystem::path& path);
void write_model(const Model& model, const std::filesystem::path& path);

// Between dtypes and the numbers of TensorProto.DataType. Throws for one that Reel lacks.
DType dtype_numbered(std::int64_t number);
std::int64_t number_of(DType dtype);

// Whether it ends as the names of PyTorch's parameters do.
inline bool is_parameter_name(std::string_view name) {
  return name.ends_with("weight") || name.ends_with("bias");
}

// What an error calls it: its name, or that of its first output, and its type.
std::string label_of(const ModelNode& node);

}  // namespace reel::internal::onnx
