#include <reel_onnx.pb.h>

#include <algorithm>
#include <cstring>

#include "reel/core/base/map_each.h"
#include "reel/graph/onnx/import/operators.h"
#include "reel/onnx.h"
#include "tests/fuzz/targets.h"
#include "tests/onnx/exported_cases.h"

namespace reel::fuzz {
namespace {

using namespace internal;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using std::int64_t;

constexpr std::size_t kLongestSeed = 4000;

// An operator on `[batch, 4, 6, 6]`, with constants for its other inputs.
struct Use {
  std::string type;
  std::vector<Tensor> constants;
  onnx::AttributeMap attributes;
  int outputs = 1;
  DType dtype = DType::kF32;
};

Tensor list(std::initializer_list<int64_t> values) { return tensor(values); }
Tensor indices(const Shape& shape) { return zeros(shape, DType::kI64); }

// Those that exporting does not give.
std::vector<Use> uses() {
  const Tensor channels = ones({4});
  const onnx::AttributeMap window = {{"kernel_shape", Shape{2, 3}},
                                     {"strides", Shape{2, 2}},
                                     {"dilations", Shape{1, 2}},
                                     {"pads", Shape{0, 1, 1, 0}},
                                     {"ceil_mode", int64_t{1}}};
  return {
      {"ArgMax", {}, {{"axis", int64_t{1}}, {"select_last_index", int64_t{1}}}, 1, DType::kI64},
      {"AveragePool", {}, window},
      {"BatchNormalization",
       {channels, channels, channels, channels},
       {{"training_mode", int64_t{1}}},
       3},
      {"Clip", {scalar(0.0F), scalar(1.0F)}},
      {"Conv",
       {ones({2, 2, 2, 2}), ones({2})},
       {{"group", int64_t{2}}, {"auto_pad", "SAME_LOWER"}, {"strides", Shape{2, 1}}}},
      {"ConvTranspose",
       {ones({4, 1, 2, 2}), ones({1})},
       {{"output_shape", Shape{12, 7}}, {"output_padding", Shape{1, 0}}, {"strides", Shape{2, 1}}}},
      {"CumSum", {scalar(int64_t{1})}, {{"exclusive", int64_t{1}}, {"reverse", int64_t{1}}}},
      {"DepthToSpace", {}, {{"blocksize", int64_t{2}}, {"mode", "CRD"}}},
      {"DynamicQuantizeLinear", {}, {}, 3, DType::kU8},
      {"Attention",
       {ones({2, 2, 3, 6}), ones({2, 2, 3, 6}), ones({6, 3})},
       {{"is_causal", int64_t{1}}, {"softcap", 2.0F}},
       3},
      {"RotaryEmbedding",
       {ones({7, 2}), ones({7, 2}), indices({2, 6})},
       {{"rotary_embedding_dim", int64_t{4}}}},
      {"QuantizeLinear", {channels, ones({4}, DType::kI8)}, {{"axis", int64_t{1}}}, 1, DType::kI8},
      {"Dropout", {scalar(0.5F), scalar(true)}, {}, 2},
      {"Einsum", {ones({6})}, {{"equation", "b...i,i->b..."}}},
      {"Flatten", {}, {{"axis", int64_t{2}}}},
      {"GatherND", {indices({3, 2})}},
      {"GlobalMaxPool"},
      {"GroupNormalization", {channels, channels}, {{"num_groups", int64_t{2}}}},
      {"Hardmax", {}, {{"axis", int64_t{1}}}},
      {"InstanceNormalization", {channels, channels}},
      {"LayerNormalization", {ones({6, 6})}, {{"axis", int64_t{2}}}, 3},
      {"LpNormalization", {}, {{"p", int64_t{1}}}},
      {"LRN", {}, {{"size", int64_t{3}}}},
      {"MaxPool", {}, window},
      {"OneHot", {scalar(int64_t{3}), ones({2})}, {{"axis", int64_t{1}}}},
      {"Pad", {list({1, -1, 2, 1}), scalar(1.0F), list({2, 3})}, {{"mode", "reflect"}}},
      {"Resize",
       {ones({0}), tensor<float>({1, 1, 1.5, 0.5})},
       {{"mode", "cubic"}, {"exclude_outside", int64_t{1}}}},
      {"Resize",
       {ones({0}), ones({0}), list({3, 9})},
       {{"axes", Shape{2, 3}}, {"coordinate_transformation_mode", "align_corners"}}},
      {"ScatterND", {indices({2, 3}), ones({2, 6})}, {{"reduction", "add"}}},
      {"Slice", {list({-2, 5}), list({9, 0}), list({2, 3}), list({1, -2})}},
      {"SpaceToDepth", {}, {{"blocksize", int64_t{2}}}},
      {"Split", {}, {{"axis", int64_t{2}}, {"num_outputs", int64_t{2}}}, 2},
      {"Split", {list({1, 3})}, {{"axis", int64_t{1}}}, 2},
      {"Tile", {list({1, 2, 1, 1})}},
      {"TopK", {list({2})}, {}, 2},
      {"Trilu", {scalar(int64_t{1})}},
      {"Unsqueeze", {list({0, -1})}},
  };
}

std::string model_for(const Use& use, const Extent& batch) {
  onnx::ModelNode node{"", use.type, {"x"}, {}, use.attributes};
  onnx::Model model{23, {{"x", DType::kF32, {{batch, 4, 6, 6}}}}};
  for (const Tensor& constant : use.constants) {
    node.inputs.push_back("c" + std::to_string(node.inputs.size()));
    model.initializers.push_back({node.inputs.back(), constant});
  }
  for (int i = 0; i < use.outputs; ++i) node.outputs.push_back("y" + std::to_string(i));
  model.nodes = {node};
  model.outputs = {{"y0", use.dtype}};
  return saved([&](const auto& path) { onnx::write_model(model, path); });
}

// Without its outputs' shapes, which would refuse most changes. Each named dimension takes hundreds
// of traces, which would leave few runs for all else, so only that of a vector stays.
std::string exported(const test::ExportedCase& each) {
  onnx::proto::ModelProto model;
  if (!model.ParseFromString(saved([&](const auto& path) { save_onnx(each.graph, path); })))
    std::abort();
  for (auto& output : *model.mutable_graph()->mutable_output())
    output.mutable_type()->mutable_tensor_type()->clear_shape();
  for (int i = 0; i < model.graph().input_size(); ++i) {
    auto& shape = *model.mutable_graph()
                       ->mutable_input(i)
                       ->mutable_type()
                       ->mutable_tensor_type()
                       ->mutable_shape();
    for (int axis = 0; shape.dim_size() > 1 && axis < shape.dim_size(); ++axis)
      shape.mutable_dim(axis)->set_dim_value(each.inputs[i].size(axis));
  }
  return model.SerializeAsString();
}

std::vector<std::string> seeds() {
  std::vector<std::string> all = map_each(test::exported_cases(), exported);
  std::erase_if(all, [](const std::string& bytes) { return bytes.size() > kLongestSeed; });
  for (const Use& use : uses())
    all.push_back(model_for(use, use.type == "Slice" ? Extent("batch") : Extent(2)));
  return all;
}

struct Place {
  Message* message;
  const FieldDescriptor* field;
};

void find_places(Message& message, std::vector<Place>& places) {
  std::vector<const FieldDescriptor*> fields;
  const auto& access = *message.GetReflection();
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->name() != "name") places.push_back({&message, field});
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) find_places(*access.MutableMessage(&message, field), places);
    for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i)
      find_places(*access.MutableRepeatedMessage(&message, field, i), places);
  }
}

// An i64 among its bytes.
void change_data(std::string& bytes, Random& random) {
  if (bytes.size() < sizeof(int64_t)) return;
  char* word = bytes.data() + random() % (bytes.size() / sizeof(int64_t)) * sizeof(int64_t);
  int64_t value = 0;
  std::memcpy(&value, word, sizeof value);
  value = awkward_integer(value, random);
  std::memcpy(word, &value, sizeof value);
}

void change(const Place& place, Random& random) {
  const auto& [message, field] = place;
  const auto& access = *message->GetReflection();
  const bool is_integer = field->cpp_type() == FieldDescriptor::CPPTYPE_INT64;
  if (field->is_repeated()) {
    const auto i = static_cast<int>(random() % access.FieldSize(*message, field));
    if (!is_integer || random() % 8 == 0) return access.RemoveLast(message, field);
    if (random() % 8 == 0) return access.AddInt64(message, field, awkward_integer(1, random));
    access.SetRepeatedInt64(message, field, i,
                            awkward_integer(access.GetRepeatedInt64(*message, field, i), random));
  } else if (is_integer) {
    access.SetInt64(message, field, awkward_integer(access.GetInt64(*message, field), random));
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32) {
    access.SetInt32(message, field, static_cast<int>(random() % 17));
  } else if (field->name() == "raw_data") {
    change_data(*static_cast<onnx::proto::TensorProto*>(message)->mutable_raw_data(), random);
  } else if (field->name() == "op_type") {
    const onnx::Operators& known = onnx::all_operators();
    access.SetString(message, field, std::string(known[random() % known.size()].type));
  }
}

// Changes one field.
std::string mutate(const std::string& input, Random& random) {
  onnx::proto::ModelProto model;
  std::vector<Place> places;
  if (model.ParseFromString(input)) find_places(model, places);
  if (places.empty()) return input;
  change(places[random() % places.size()], random);
  return model.SerializeAsString();
}

}  // namespace

Target onnx_target() {
  return {"onnx", seeds, [](const std::string& input) { exercise(load_onnx(file_with(input))); },
          mutate};
}

}  // namespace reel::fuzz
