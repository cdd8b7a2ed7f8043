#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/base/scoped_value.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/import/operators.h"
#include "reel/graph/onnx/model.h"
#include "reel/graph/onnx/tensors.h"

namespace reel::internal::onnx {
namespace {

using proto::AttributeProto;

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// The highest that the model or one of its functions names, or 0 if they use only other domains.
std::int64_t opset_of(const proto::ModelProto& model) {
  if (model.opset_import().empty()) refuse("it names no opset, and may be cut short");
  std::optional<std::int64_t> highest;
  const auto consider = [&](const auto& imports) {
    for (const proto::OperatorSetIdProto& opset : imports) {
      if (is_standard(opset.domain())) highest = std::max(highest, std::optional(opset.version()));
    }
  };
  consider(model.opset_import());
  if (!highest) {
    for (const proto::FunctionProto& function : model.functions())
      consider(function.opset_import());
  }
  if (highest && (*highest < 1 || *highest > kNewestOpset))
    refuse("its opset is ", *highest, ", and Reel reads 1 to ", kNewestOpset);
  return highest.value_or(0);
}

std::string type_name(const std::string& domain, const std::string& name,
                      const std::string& overload) {
  return (is_standard(domain) ? "" : domain + '.') + name +
         (overload.empty() ? "" : ':' + overload);
}

std::string type_name(const proto::NodeProto& node) {
  return type_name(node.domain(), node.op_type(), node.overload());
}

// A model's own functions, by the type of the nodes that call them.
using LocalFunctions = std::map<std::string, const proto::FunctionProto*>;

// Lists every operator that Reel lacks, in subgraphs and in the functions that are called too.
void check_operators(const proto::GraphProto& graph, LocalFunctions unseen, std::int64_t opset) {
  std::set<std::string> lacking;
  std::set<std::string> called;
  for (std::vector waiting = {&graph.node()}; !waiting.empty();) {
    const auto* nodes = waiting.back();
    waiting.pop_back();
    for (const proto::NodeProto& node : *nodes) {
      for (const AttributeProto& attribute : node.attribute())
        waiting.push_back(&attribute.g().node());
      const std::string type = type_name(node);
      if (const auto function = unseen.extract(type)) {
        called.insert(type);
        waiting.push_back(&function.mapped()->node());
        for (const AttributeProto& fallback : function.mapped()->attribute_proto())
          waiting.push_back(&fallback.g().node());
      }
      if (called.contains(type)) continue;
      const Operator* known = find_operator(type);
      if (known == nullptr) {
        lacking.insert(excerpt(type));
      } else if (opset < known->since) {
        lacking.insert(to_text(excerpt(type), " before opset ", known->since));
      }
    }
  }
  if (!lacking.empty()) refuse("unsupported ONNX ops: ", absl::StrJoin(lacking, ", "));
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

// What the names and the attributes' references in one call of a function mean. Outside any
// function, a name means itself.
struct CallFrame {
  std::string name_for(const std::string& own) const {
    const auto passed = names.find(own);
    return passed != names.end() ? passed->second : (own.empty() ? own : prefix + own);
  }

  std::string prefix;
  std::map<std::string, std::string> names;
  AttributeMap attributes;
};

class GraphReader {
 public:
  GraphReader(const proto::ModelProto& stored, const std::filesystem::path& path)
      : tensors_(path),
        nodes_left_(kMostInlinedNodes + static_cast<std::int64_t>(stored.ByteSizeLong())) {
    for (const proto::FunctionProto& function : stored.functions()) {
      const std::string type = type_name(function.domain(), function.name(), function.overload());
      if (!functions_.emplace(type, &function).second)
        refuse("it defines the function ", excerpt(type), " twice");
    }
  }

  const LocalFunctions& functions() const { return functions_; }

  // Only the model's own graph has to declare types.
  Model read_graph(const proto::GraphProto& graph, const CallFrame& frame) {
    if (!graph.sparse_initializer().empty()) refuse("Reel has no sparse tensors");
    const auto declare = [&](const proto::ValueInfoProto& value) {
      return depth_ == 0 ? read_declaration(value)
                         : Declaration{frame.name_for(value.name()), DType::kF32};
    };
    Model model;
    model.inputs = read_each(graph.input(), "input", declare);
    model.outputs = read_each(graph.output(), "output", declare);
    for (const proto::NodeProto& node : graph.node()) read_node(node, frame, model.nodes);
    model.initializers =
        read_each(graph.initializer(), "initializer", [&](const proto::TensorProto& tensor) {
          Initializer initializer{frame.name_for(tensor.name()), read_tensor(tensor)};
          if (tensor.doc_string() == kTrainableNote || tensor.doc_string() == kFrozenNote)
            initializer.trainable = tensor.doc_string() == kTrainableNote;
          return initializer;
        });
    return model;
  }

 private:
  // Functions that call one another could stand for far more nodes than the file has bytes.
  static constexpr std::int64_t kMostInlinedNodes = 1 << 16;

  // Every call of a function shares its tensors.
  Tensor read_tensor(const proto::TensorProto& stored) {
    Tensor& tensor = known_tensors_[&stored];
    return tensor.defined() ? tensor : tensor = tensors_.read(stored);
  }

  ScopedValue<std::size_t> go_deeper(std::string_view what) {
    if (depth_ == kDeepestNesting) refuse(what, " is nested more than ", kDeepestNesting, " deep");
    return {depth_, depth_ + 1};
  }

  AttributeValue read_attribute(const AttributeProto& attribute, const CallFrame& frame) {
    spend(attribute.ints_size() + attribute.floats_size() + attribute.strings_size() +
          std::ssize(attribute.s()));
    switch (attribute.type()) {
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
      case AttributeProto::STRINGS:
        return Names(attribute.strings().begin(), attribute.strings().end());
      case AttributeProto::TENSOR:
        return read_tensor(attribute.t());
      case AttributeProto::GRAPH: {
        const auto deeper = go_deeper("its graph");
        return std::make_shared<const Model>(read_graph(attribute.g(), frame));
      }
      default:
        return OtherAttribute();
    }
  }

  // An attribute that refers to one which the call left out is left out too.
  void add_attribute(const AttributeProto& attribute, const CallFrame& frame,
                     AttributeMap& attributes) {
    const auto passed = frame.attributes.find(attribute.ref_attr_name());
    const bool refers = !attribute.ref_attr_name().empty();
    if (refers && frame.prefix.empty()) refuse("it refers to an attribute, outside any function");
    if (refers && passed == frame.attributes.end()) return;
    if (!attributes
             .emplace(attribute.name(), refers ? passed->second : read_attribute(attribute, frame))
             .second)
      refuse("it is given twice");
  }

  void read_node(const proto::NodeProto& stored, const CallFrame& frame,
                 std::vector<ModelNode>& nodes) {
    spend(1);
    const auto name_for = [&](const std::string& own) { return frame.name_for(own); };
    ModelNode node{stored.name(), type_name(stored), map_each(stored.input(), name_for),
                   map_each(stored.output(), name_for)};
    for (const AttributeProto& attribute : stored.attribute()) {
      with_context(
          [&] { return to_text(label_of(node), ": attribute ", excerpt(attribute.name())); },
          [&] { add_attribute(attribute, frame, node.attributes); });
    }
    const auto function = functions_.find(node.type);
    if (function == functions_.end()) return nodes.push_back(std::move(node));
    with_context([&] { return label_of(node); },
                 [&] { read_call(node, *function->second, nodes); });
  }

  void read_call(const ModelNode& call, const proto::FunctionProto& function,
                 std::vector<ModelNode>& nodes) {
    if (!running_.insert(&function).second)
      refuse("the function ", excerpt(call.type), " calls itself");
    const auto deeper = go_deeper("the function " + excerpt(call.type));
    if (std::ssize(call.inputs) > function.input_size() ||
        std::ssize(call.outputs) > function.output_size())
      refuse("it has more inputs or outputs than its function");

    CallFrame frame{to_text("call ", ++calls_, '/'), {}, call.attributes};
    for (int i = 0; i < function.input_size(); ++i)
      frame.names[function.input(i)] = i < std::ssize(call.inputs) ? call.inputs[i] : "";
    for (const AttributeProto& fallback : function.attribute_proto()) {
      if (!frame.attributes.contains(fallback.name()))
        frame.attributes[fallback.name()] = read_attribute(fallback, frame);
    }
    for (const proto::NodeProto& node : function.node()) read_node(node, frame, nodes);
    for (int i = 0; i < std::ssize(call.outputs); ++i) {
      if (!call.outputs[i].empty())
        nodes.push_back(
            {call.name, "Identity", {frame.name_for(function.output(i))}, {call.outputs[i]}});
    }
    running_.erase(&function);
  }

  void spend(std::int64_t count) {
    nodes_left_ -= count;
    if (nodes_left_ < 0)
      refuse("its functions stand for too many nodes: over ", kMostInlinedNodes,
             " and one for each byte of the file");
  }

  TensorReader tensors_;
  std::map<const proto::TensorProto*, Tensor> known_tensors_;
  LocalFunctions functions_;
  std::set<const proto::FunctionProto*> running_;
  std::int64_t nodes_left_;
  std::int64_t calls_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

Model read_model(std::istream& file, const std::filesystem::path& path) {
  proto::ModelProto stored;
  if (!stored.ParseFromIstream(&file))
    refuse("not an ONNX model: it is cut short, nested over 100 deep, or of another format");
  if (!stored.has_graph()) refuse("not an ONNX model: it has no graph");

  const std::int64_t opset = opset_of(stored);
  GraphReader reader(stored, path);
  check_operators(stored.graph(), reader.functions(), opset);
  Model model = reader.read_graph(stored.graph(), {});
  model.opset = opset;

  std::map<std::string_view, Initializer::Origin> origins;
  for (const proto::ValueInfoProto& value : stored.graph().value_info())
    origins[value.name()] = origin_of(value);
  for (Initializer& initializer : model.initializers)
    initializer.origin = origins[initializer.name];
  return model;
}

}  // namespace reel::internal::onnx
