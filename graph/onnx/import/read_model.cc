#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/graph/onnx/import/operators.h"
#include "reel/graph/onnx/model.h"
#include "reel/graph/onnx/tensors.h"

namespace reel::internal::onnx {
namespace {

using proto::AttributeProto;

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// The highest that the model names, or 0 if it uses only other domains.
std::int64_t opset_of(const proto::ModelProto& model) {
  if (model.opset_import().empty()) refuse("it names no opset, and may be cut short");
  std::optional<std::int64_t> highest;
  for (const proto::OperatorSetIdProto& opset : model.opset_import()) {
    if (is_standard(opset.domain())) highest = std::max(highest, std::optional(opset.version()));
  }
  if (highest && (*highest < 1 || *highest > kNewestOpset))
    refuse("its opset is ", *highest, ", and Reel reads 1 to ", kNewestOpset);
  return highest.value_or(0);
}

void check_operators(const proto::GraphProto& graph, std::int64_t opset) {
  std::set<std::string> lacking;
  for (const proto::NodeProto& node : graph.node()) {
    const std::string type =
        (is_standard(node.domain()) ? "" : node.domain() + '.') + node.op_type();
    const Operator* known = find_operator(type);
    if (known == nullptr) {
      lacking.insert(excerpt(type));
    } else if (opset < known->since) {
      lacking.insert(to_text(excerpt(type), " before opset ", known->since));
    }
  }
  if (!lacking.empty()) refuse("unsupported ONNX ops: ", absl::StrJoin(lacking, ", "));
}

AttributeValue read_attribute(const AttributeProto& attribute, TensorReader& tensors) {
  switch (attribute.has_ref_attr_name() ? AttributeProto::UNDEFINED : attribute.type()) {
    case AttributeProto::INT:
      return std::int64_t{attribute.i()};
    case AttributeProto::FLOAT:
      return attribute.f();
    case AttributeProto::STRING:
      return attribute.s();
    case AttributeProto::INTS:
      return Shape(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
    case AttributeProto::TENSOR:
      return tensors.read(attribute.t());
    default:
      return OtherAttribute();
  }
}

ModelNode read_node(const proto::NodeProto& stored, TensorReader& tensors) {
  ModelNode node{stored.name(),
                 stored.op_type(),
                 {stored.input().begin(), stored.input().end()},
                 {stored.output().begin(), stored.output().end()}};
  for (const AttributeProto& attribute : stored.attribute()) {
    with_context(
        [&] { return to_text(label_of(node), ": attribute ", excerpt(attribute.name())); },
        [&] {
          if (!node.attributes.emplace(attribute.name(), read_attribute(attribute, tensors)).second)
            refuse("it is given twice");
        });
  }
  return node;
}

Declaration read_declaration(const proto::ValueInfoProto& stored) {
  if (!stored.type().has_tensor_type())
    refuse("it is not a tensor, and Reel has no sequences, maps or optionals");
  const proto::TypeProto::Tensor& type = stored.type().tensor_type();
  Declaration declared{stored.name(), dtype_numbered(type.elem_type())};
  if (!type.has_shape()) return declared;
  std::vector<Extent>& shape = declared.shape.emplace();
  for (const proto::TensorShapeProto::Dimension& extent : type.shape().dim()) {
    const bool is_fixed = extent.has_dim_value() && extent.dim_value() >= 0;
    shape.push_back(is_fixed ? Extent(extent.dim_value()) : Extent(extent.dim_param()));
  }
  return declared;
}

Initializer read_initializer(const proto::TensorProto& stored, TensorReader& tensors) {
  Initializer initializer{stored.name(), tensors.read(stored)};
  if (stored.doc_string() == kTrainableNote || stored.doc_string() == kFrozenNote)
    initializer.trainable = stored.doc_string() == kTrainableNote;
  return initializer;
}

// From the notes of PyTorch's newer exporter.
Initializer::Origin origin_of(const proto::ValueInfoProto& value) {
  using enum Initializer::Origin;
  for (const proto::StringStringEntryProto& note : value.metadata_props()) {
    if (note.key() == "pkg.torch.export.graph_signature.InputSpec.kind")
      return note.value() == "PARAMETER" ? kParameter : kBuffer;
    if (note.key() != "pkg.onnxscript.optimizer.folded_from") continue;
    for (const std::string_view source : absl::StrSplit(note.value(), '\'')) {
      if (is_parameter_name(source)) return kFoldedParameter;
    }
  }
  return kUnknown;
}

auto read_each(const auto& list, std::string_view noun, const auto& read) {
  return map_each(list, [&](const auto& item) {
    return with_context([&] { return to_text(noun, ' ', excerpt(item.name())); },
                        [&] {
                          if (item.name().empty()) refuse("the name is empty");
                          return read(item);
                        });
  });
}

}  // namespace

std::string label_of(const ModelNode& node) {
  return to_text("node ",
                 excerpt(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name),
                 " (", node.type, ')');
}

Model read_model(std::istream& file, const std::filesystem::path& path) {
  proto::ModelProto stored;
  if (!stored.ParseFromIstream(&file))
    refuse("not an ONNX model: it is cut short, nested over 100 deep, or of another format");
  if (!stored.has_graph()) refuse("not an ONNX model: it has no graph");
  const proto::GraphProto& graph = stored.graph();
  Model model{opset_of(stored)};
  check_operators(graph, model.opset);
  if (!graph.sparse_initializer().empty()) refuse("Reel has no sparse tensors");

  TensorReader tensors(path);
  model.inputs = read_each(graph.input(), "input", read_declaration);
  model.outputs = read_each(graph.output(), "output", read_declaration);
  model.nodes = map_each(graph.node(),
                         [&](const proto::NodeProto& node) { return read_node(node, tensors); });
  model.initializers = read_each(
      graph.initializer(), "initializer",
      [&](const proto::TensorProto& tensor) { return read_initializer(tensor, tensors); });
  std::map<std::string_view, Initializer::Origin> origins;
  for (const proto::ValueInfoProto& value : graph.value_info())
    origins[value.name()] = origin_of(value);
  for (Initializer& initializer : model.initializers)
    initializer.origin = origins[initializer.name];
  return model;
}

}  // namespace reel::internal::onnx
