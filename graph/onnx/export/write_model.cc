#include <limits>

#include <absl/functional/overload.h>

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/graph/onnx/model.h"
#include "reel/graph/onnx/tensors.h"

namespace reel::internal::onnx {
namespace {

using proto::AttributeProto;

constexpr int kIrVersion = 9;  // The one that came with opset 20.

void store(const Model& model, const std::string& name, proto::GraphProto& graph);

void store(const AttributeValue& value, AttributeProto& stored) {
  const absl::Overload fill{
      [&](std::int64_t integer) { return stored.set_i(integer), AttributeProto::INT; },
      [&](float real) { return stored.set_f(real), AttributeProto::FLOAT; },
      [&](const std::string& text) { return stored.set_s(text), AttributeProto::STRING; },
      [&](const Shape& list) {
        return stored.mutable_ints()->Assign(list.begin(), list.end()), AttributeProto::INTS;
      },
      [&](const std::vector<float>& list) {
        return stored.mutable_floats()->Assign(list.begin(), list.end()), AttributeProto::FLOATS;
      },
      [&](const Tensor& tensor) {
        return onnx::store(tensor, *stored.mutable_t()), AttributeProto::TENSOR;
      },
      [&](const Names& list) {
        return stored.mutable_strings()->Assign(list.begin(), list.end()), AttributeProto::STRINGS;
      },
      [&](const Subgraph& graph) {
        return store(*graph, stored.name(), *stored.mutable_g()), AttributeProto::GRAPH;
      },
      [](OtherAttribute) { return AttributeProto::UNDEFINED; }};
  stored.set_type(std::visit(fill, value));
}

void store(const ModelNode& node, proto::NodeProto& stored) {
  stored.set_name(node.name);
  stored.set_op_type(node.type);
  stored.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  stored.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, value] : node.attributes) {
    AttributeProto& attribute = *stored.add_attribute();
    attribute.set_name(name);
    store(value, attribute);
  }
}

void store(const Declaration& declared, proto::ValueInfoProto& stored) {
  stored.set_name(declared.name);
  proto::TypeProto::Tensor& type = *stored.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(number_of(declared.dtype)));
  if (!declared.shape) return;
  proto::TensorShapeProto& shape = *type.mutable_shape();
  for (const Extent& extent : *declared.shape) {
    proto::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (extent.size >= 0) dimension.set_dim_value(extent.size);
    if (!extent.name.empty()) dimension.set_dim_param(extent.name);
  }
}

void store(const Initializer& initializer, proto::TensorProto& stored) {
  stored.set_name(initializer.name);
  if (initializer.trainable)
    stored.set_doc_string(*initializer.trainable ? kTrainableNote : kFrozenNote);
  onnx::store(initializer.value, stored);
}

void store(const Model& model, const std::string& name, proto::GraphProto& graph) {
  graph.set_name(name);
  for (const Declaration& input : model.inputs) store(input, *graph.add_input());
  for (const Initializer& initializer : model.initializers)
    store(initializer, *graph.add_initializer());
  for (const ModelNode& node : model.nodes) store(node, *graph.add_node());
  for (const Declaration& output : model.outputs) store(output, *graph.add_output());
}

void check_bytes(std::size_t bytes, const std::filesystem::path& path) {
  if (bytes > std::numeric_limits<int>::max())
    fail_file(path, "the model takes ", bytes >> 20,
              " MiB, and an ONNX file holds less than 2 GiB");
}

}  // namespace

void write_model(const Model& model, const std::filesystem::path& path) {
  std::size_t weight_bytes = 0;
  for (const Initializer& initializer : model.initializers)
    weight_bytes += type_of(initializer.value).bytes();
  check_bytes(weight_bytes, path);

  proto::ModelProto stored;
  stored.set_ir_version(kIrVersion);
  stored.set_producer_name("Reel");
  stored.add_opset_import()->set_version(model.opset);
  store(model, "main", *stored.mutable_graph());
  check_bytes(stored.ByteSizeLong(), path);
  write_file(path, stored.SerializeAsString());
}

}  // namespace reel::internal::onnx
