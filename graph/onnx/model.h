#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "reel/graph/graph.h"

// An ONNX file in Reel's own types, which keeps protobuf out of all but its reader and its writer.
namespace reel::internal::onnx {

// An attribute of a kind that no operator of Reel's takes, such as a subgraph.
struct OtherAttribute {};

using AttributeValue = std::variant<std::int64_t, float, std::string, Shape, std::vector<float>,
                                    Tensor, OtherAttribute>;
using AttributeMap = std::map<std::string, AttributeValue, std::less<>>;
using Names = std::vector<std::string>;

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

// Its tensors are on the CPU. External ones are beside `path`, which the caller adds to an error.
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
