#include "tests/onnx/text_models.h"

#include <google/protobuf/text_format.h>
#include <reel_onnx.pb.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace reel {
namespace {

using absl::StrCat;

std::string each_word(const char* field, const std::string& words) {
  std::string text;
  for (const std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty()))
    text += StrCat(field, ": '", word, "' ");
  return text;
}

}  // namespace

std::string declare(const std::string& role, const std::string& name, const std::string& extents) {
  std::string shape;
  for (const std::string_view extent : absl::StrSplit(extents, ' ', absl::SkipEmpty()))
    shape += absl::ascii_isdigit(extent[0]) ? StrCat("dim { dim_value: ", extent, " }")
                                            : StrCat("dim { dim_param: '", extent, "' }");
  return StrCat(role, " { name: '", name, "' type { tensor_type { elem_type: 1 shape { ", shape,
                " } } } } ");
}

std::string untyped(const std::string& role, const std::string& names) {
  std::string text;
  for (const std::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty()))
    text += StrCat(role, " { name: '", name, "' } ");
  return text;
}

std::string node(const std::string& type, const std::string& inputs, const std::string& outputs,
                 const std::string& attributes) {
  return StrCat("node { op_type: '", type, "' ", each_word("input", inputs),
                each_word("output", outputs), attributes, " } ");
}

std::string integers(const std::string& name, const Shape& values) {
  return StrCat("initializer { name: '", name, "' data_type: 7 dims: ", values.size(),
                " int64_data: [", absl::StrJoin(values, ", "), "] } ");
}

std::filesystem::path write_model(const std::string& graph, const std::vector<int>& opsets,
                                  const std::string& others) {
  const bool has_output = graph.find("output { name: 'y' type") != std::string::npos;
  const std::string text =
      StrCat("opset_import { version: ", absl::StrJoin(opsets, " } opset_import { version: "),
             " } graph { ", graph,
             has_output ? "" : "output { name: 'y' type { tensor_type { elem_type: 1 } } }", " } ",
             others);
  internal::onnx::proto::ModelProto model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &model)) << text;
  return write_text("model.onnx", model.SerializeAsString());
}

}  // namespace reel
