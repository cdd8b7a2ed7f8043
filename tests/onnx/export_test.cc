// What is exported is read back here. check_exports.py has ONNX Runtime read it.

#include "reel/core/io/file.h"
#include "reel/graph/onnx/model.h"
#include "reel/onnx.h"
#include "tests/onnx/exported_cases.h"
#include "tests/support.h"

namespace reel {
namespace {

Graph round_trip(const Graph& graph) {
  save_onnx(graph, temp_path("model.onnx"));
  return load_onnx(temp_path("model.onnx"));
}

TEST(OnnxExport, EveryOpSurvives) {
  for (const auto& [name, graph, inputs] : test::exported_cases()) {
    SCOPED_TRACE(name);
    const Graph again = round_trip(graph);
    EXPECT_EQ(again.outputs()[0].shape, graph.outputs()[0].shape);
    EXPECT_TRUE(matches(again(inputs)[0], graph(inputs)[0], 1e-5));
  }
}

TEST(OnnxExport, KeepsNamesAndWhatIsTrainable) {
  const nn::Sequential model{nn::Linear(4, 4), nn::BatchNorm1d(4)};
  const Variable scale(scalar(2.0F), {.name = "scale"});
  model.eval();
  const Graph again = round_trip(
      trace([&](const Tensor& x) { return model(x) * scale; }, {{"x", {"rows", 4}}}, {"y"}));
  EXPECT_EQ(again.inputs()[0].name, "x");
  EXPECT_EQ(again.outputs()[0].name, "y");
  std::set<std::string> trainable;
  for (const Variable& parameter : again.parameters()) trainable.insert(parameter.name());
  EXPECT_EQ(trainable,
            (std::set<std::string>{"0.weight", "0.bias", "1.weight", "1.bias", "scale"}));
  EXPECT_TRUE(state(again).contains("1.running_var"));
}

TEST(OnnxExport, AnImageIsNeverTransposed) {
  const nn::Sequential model{nn::Conv2d(1, 2, 3), nn::Relu(), nn::MaxPool2d(2),
                             nn::Conv2d(2, 2, 2, {.stride = 2})};
  const std::filesystem::path path = temp_path("model.onnx");
  save_onnx(trace(model, {{"x", {"batch", 1, 12, 12}}}), path);
  std::ifstream file = internal::open_file(path);
  std::string types;
  for (const auto& node : internal::onnx::read_model(file, path).nodes)
    types += node.type == "Constant" ? "" : node.type + ' ';
  EXPECT_EQ(types, "Conv Reshape Add Relu MaxPool Conv Reshape Add Identity ");
}

TEST(OnnxExport, RefusesWhatOnnxCannotHoldAndKeepsTheEarlierFile) {
  const auto path = write_text("model.onnx", "earlier");
  const auto save = [&](const auto& f, const std::string& output = "y") {
    save_onnx(trace(f, {{"x", {"batch", 4}}}, {output}), path);
  };
  EXPECT_ERROR(save(nn::BatchNorm1d(4)), kInvalidArgument, "updates \"", "eval()");
  EXPECT_ERROR(save(nn::Dropout(0.5)), kInvalidArgument, "random numbers");
  EXPECT_ERROR(save([](const Tensor& x) { return imag(exp(make_complex(x, x))); }),
               kInvalidArgument, "imag, make_complex, real");
  EXPECT_ERROR(save(nn::Relu(), "x"), kInvalidArgument, "share the name \"x\"");
  EXPECT_EQ(read_text(path), "earlier");
}

}  // namespace
}  // namespace reel
