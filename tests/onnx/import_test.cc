#include "reel/graph/onnx/import/operators.h"
#include "tests/onnx/text_models.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

const fs::path kModels = "tests/onnx/models";

Graph load(const std::string& graph, int opset = 18, const OnnxOptions& options = {}) {
  return load_onnx(write_model(graph, {opset}), options);
}

std::string x_of(const std::string& extents) { return declare("input", "x", extents); }

void expect_pytorchs_losses(const Graph& model, const TensorMap& expected) {
  const Trainer trainer([&](const Tensor& t) { return model(t)[0]; }, cross_entropy,
                        optim::SGD(model.parameters(), {.learning_rate = 0.05}));
  for (const Tensor& loss : unstack(expected.at("losses")))
    EXPECT_TRUE(
        matches(trainer.train_step(expected.at("x"), expected.at("labels")).loss, loss, 1e-4));
}

class FromPyTorch : public testing::TestWithParam<std::string> {
 protected:
  Graph model = load_onnx(kModels / (GetParam() + ".onnx"));
  TensorMap expected =
      load_tensors(kModels / (GetParam().substr(0, GetParam().find('_')) + ".safetensors"));
  Tensor x = expected.at("x");
};

TEST_P(FromPyTorch, MatchesAtAnyBatchSize) {
  EXPECT_EQ(model.outputs()[0].shape, (std::vector<Extent>{"batch", 5}));
  EXPECT_TRUE(matches(model(x)[0], expected.at("logits"), 1e-5));
  EXPECT_TRUE(matches(compile(model)(slice(x, 0, 2))[0], slice(expected.at("logits"), 0, 2), 1e-5));
  if (GetParam() == "transformer_dynamo") {
    EXPECT_TRUE(matches(model(slice(x, 1, 0, 3))[0], expected.at("short_logits"), 1e-5));
  }
}

TEST_P(FromPyTorch, FineTunesAsPyTorchDoes) {
  expect_pytorchs_losses(model, expected);

  save_graph(model, temp_path("tuned.json"));
  save_onnx(load_graph(temp_path("tuned.json")), temp_path("tuned.onnx"));
  const Graph again = load_onnx(temp_path("tuned.onnx"));
  EXPECT_TRUE(matches(again(x)[0], model(x)[0], 1e-5));
  EXPECT_EQ(again.parameters().size(), model.parameters().size());
}

INSTANTIATE_TEST_SUITE_P(, FromPyTorch,
                         testing::Values("cnn_dynamo", "cnn_script", "recurrent_script",
                                         "transformer_dynamo", "transformer_script"),
                         [](const auto& file) { return file.param; });

TEST(OnnxImport, QuantisedModelsGiveWhatOnnxRuntimeDoes) {
  for (const std::string name :
       {"quantized_operators", "quantized_pairs", "quantized_dynamically"}) {
    const Graph model = load_onnx(kModels / (name + ".onnx"));
    const TensorMap expected = load_tensors(kModels / (name + ".safetensors"));
    EXPECT_TRUE(matches(model(expected.at("x"))[0], expected.at("y"), 1e-5)) << name;
    EXPECT_TRUE(matches(compile(model)(expected.at("x"))[0], expected.at("y"), 1e-5)) << name;
  }
}

TEST(OnnxImport, TheDocsListEveryOperator) {
  const std::string page = read_text("docs/onnx.md");
  for (const auto& known : internal::onnx::all_operators()) {
    const std::string word = ' ' + std::string(known.type.substr(known.type.rfind('.') + 1));
    EXPECT_NE(std::min(page.find(word + ','), page.find(word + " |")), std::string::npos) << word;
  }
}

TEST(OnnxImport, AnOpMeansWhatItsOpsetSays) {
  const std::string softmax =
      x_of("1 2 3") + node("Softmax", "x", "y", "attribute { name: 'axis' type: INT i: 1 }");
  EXPECT_TRUE(matches(load(softmax, 13)(zeros({1, 2, 3}))[0], full({1, 2, 3}, 1.0 / 2), 1e-6));
  EXPECT_TRUE(matches(load(softmax, 11)(zeros({1, 2, 3}))[0], full({1, 2, 3}, 1.0 / 6), 1e-6));

  const std::string by_attribute =
      x_of("2 3") + node("ReduceMean", "x", "y", "attribute { name: 'axes' type: INTS ints: 1 }");
  const std::string by_input =
      x_of("2 3") + integers("axes", {1}) + node("ReduceMean", "x axes", "y");
  for (const Graph& graph : {load(by_attribute, 17), load(by_input, 18)})
    EXPECT_TRUE(matches(graph(ones({2, 3}))[0], ones({2, 1})));
  EXPECT_ERROR(load(by_attribute, 18), kFile, "(ReduceMean)",
               "attribute \"axes\" is not supported at opset 18");
  EXPECT_ERROR(load(by_input, 17), kFile, "input 1 is not supported at opset 17");
  EXPECT_ERROR(load(by_input, 99), kFile, "its opset is 99");
  EXPECT_ERROR(
      load(x_of("2") + node("Cast", "x", "y", "attribute { name: 'to' type: INT i: 16 }"), 13),
      kFile, "BFLOAT16", "19 or later");
}

TEST(OnnxImport, TheHighestOpsetHolds) {
  const std::string softmax =
      x_of("1 2 3") + node("Softmax", "x", "y", "attribute { name: 'axis' type: INT i: 1 }");
  for (const std::vector<int>& opsets : {std::vector{11, 13}, {13, 11}}) {
    EXPECT_TRUE(matches(load_onnx(write_model(softmax, opsets))(zeros({1, 2, 3}))[0],
                        full({1, 2, 3}, 1.0 / 2), 1e-6));
  }
  EXPECT_ERROR(load_onnx(write_model(softmax, {13, 99})), kFile, "its opset is 99");
}

TEST(OnnxImport, ListsEveryUnsupportedOpAtOnce) {
  EXPECT_ERROR(load(x_of("2") + node("BitShift", "x", "a") + node("Relu", "a", "b") +
                    node("Gelu", "b", "c") + node("Relu", "c", "d", "domain: 'com.example'") +
                    node("BitShift", "d", "y")),
               kFile,
               R"(unsupported ONNX ops: "BitShift", "Gelu" before opset 20, "com.example.Relu")");
}

TEST(OnnxImport, IgnoresNoAttributeInputOrOutput) {
  const auto leaky = [](const std::string& attributes) {
    return load(x_of("2") + node("LeakyRelu", "x", "y", "name: 'act' " + attributes));
  };
  const std::string alpha = "attribute { name: 'alpha' type: FLOAT f: 2 }";
  EXPECT_TRUE(near(leaky(alpha)(floats({-1, 1}))[0], {-2, 1}));
  EXPECT_ERROR(leaky("attribute { name: 'beta' type: FLOAT f: 2 }"), kFile, "model.onnx",
               "node \"act\" (LeakyRelu)", "\"beta\"");
  EXPECT_ERROR(leaky("attribute { name: 'alpha' type: INT i: 2 }"), kFile,
               "\"alpha\" is of the wrong type");
  EXPECT_ERROR(leaky(alpha + alpha), kFile, "given twice");
  EXPECT_ERROR(load(x_of("2") + node("Relu", "x x", "y")), kFile, "input 1 is not supported");
  EXPECT_ERROR(load(x_of("2") + node("Relu", "x", "y z")), kFile, "output 1 is not supported");
  EXPECT_ERROR(load(x_of("2") + node("Add", "x", "y")), kFile, "input 1 is missing");
  EXPECT_ERROR(load(x_of("2") + node("Gelu", "x", "y",
                                     "attribute { name: 'approximate' type: STRING s: 'fast' }"),
                    20),
               kFile, "\"fast\"", "none, tanh");
}

TEST(OnnxImport, RefusesABadGraphByName) {
  EXPECT_ERROR(load(x_of("2") + node("Add", "x y", "a") + node("Relu", "a", "y")), kFile,
               "node \"a\"", "nothing before it");
  EXPECT_ERROR(load(x_of("2") + node("Relu", "x", "x")), kFile, "defined twice");
  EXPECT_ERROR(load(x_of("2")), kFile, "output \"y\"", "nothing before it");
  EXPECT_ERROR(load(x_of("2 3") + node("MatMul", "x x", "y")), kFile, "node \"y\" (MatMul)",
               "inner sizes differ");
  EXPECT_ERROR(load(x_of("batch 3") + node("Relu", "x", "y") + declare("output", "y", "batch 4")),
               kFile, "output \"y\"", "f32[batch,4]", "f32[batch,3]");
  EXPECT_ERROR(load("initializer { name: 'y' data_type: 1 dims: 1000000000 float_data: 1 }"), kFile,
               "initializer \"y\"", "but it has 4");
  EXPECT_ERROR(load("initializer { name: 'y' data_type: 2 int32_data: 256 }"), kFile,
               "cannot hold 256");
  EXPECT_ERROR(load("initializer { name: 'y' data_type: 8 }"), kFile, "no dtype STRING");
}

TEST(OnnxImport, RefusesAbsurdSizesByName) {
  EXPECT_ERROR(load(x_of("1000000000000") + node("Relu", "x", "y")), kFile, "input \"x\"",
               "too large");
  EXPECT_ERROR(load(x_of("batch 1") + integers("shape", {1'000'000'000'000}) +
                    node("Expand", "x shape", "y")),
               kFile, "(Expand)", "too large");
  EXPECT_ERROR(load(x_of("1") + integers("shape", internal::repeated(65, 1)) +
                    node("Reshape", "x shape", "y")),
               kFile, "(Reshape)", "65 axes");
  EXPECT_ERROR(load(x_of("1") + integers("one", {1}) + integers("many", {1'000'000'000}) +
                    node("Expand", "one many", "ones") + node("ReduceMax", "ones", "shape") +
                    node("Reshape", "x shape", "y")),
               kFile, "(Reshape)", "working out shapes");
}

// A field of protobuf's wire format that holds `bytes`.
std::string wire_field(int number, const std::string& bytes) {
  std::string field(1, static_cast<char>(number << 3 | 2));
  std::size_t length = bytes.size();
  for (; length > 127; length >>= 7) field += static_cast<char>(length | 128);
  return field + static_cast<char>(length) + bytes;
}

TEST(OnnxImport, RefusesWhatIsNotAModel) {
  const std::string whole = read_text(kModels / "cnn_script.onnx");
  for (std::size_t length = 0; length < whole.size(); length += length + 40 < whole.size() ? 97 : 1)
    EXPECT_ERROR(load_onnx(write_text("cut.onnx", whole.substr(0, length))), kFile, "cut.onnx");
  EXPECT_ERROR(load_onnx(write_text("page.onnx", "<html>404</html>")), kFile, "not an ONNX model");
  std::string graph;
  for (int depth = 0; depth < 2000; ++depth)
    graph = wire_field(1, wire_field(5, wire_field(6, graph)));
  EXPECT_ERROR(load_onnx(write_text("deep.onnx", wire_field(7, graph))), kFile,
               "nested over 100 deep");
}

// Two floats.
std::string external(const std::string& name, const std::string& location, int offset = 0) {
  return "initializer { name: '" + name +
         "' data_type: 1 dims: 2 data_location: EXTERNAL external_data { key: 'location' value: '" +
         location + "' } external_data { key: 'offset' value: '" + std::to_string(offset) + "' } }";
}

// 0, 1 and 2.
constexpr std::string_view kThreeFloats("\0\0\0\0\0\0\x80\x3F\0\0\0\x40", 12);

TEST(OnnxImport, ExternalDataStaysInsideItsFileAndItsFolder) {
  fs::create_directory(temp_path("data"));
  write_text("data/w", std::string(kThreeFloats));
  EXPECT_TRUE(near(load(external("y", "data/w", 4))()[0], {1, 2}));
  EXPECT_ERROR(load(external("y", "data/w", 8)), kFile, "initializer \"y\"", "cut short");
  EXPECT_ERROR(load(external("y", "data/w", -4)), kFile, "offset");
  EXPECT_ERROR(load(external("y", "data/w") + external("z", "data/./w")), kFile, "overlap");
  EXPECT_ERROR(load(external("y", "absent")), kFile, "there is no file \"absent\"");
  fs::create_symlink(fs::absolute(kModels / "cnn_dynamo.data"), temp_path("link"));
  for (const std::string& location :
       {std::string("data/../../w"), std::string("link"), temp_path("data/w").string()})
    EXPECT_ERROR(load(external("y", location)), kFile, "initializer \"y\"",
                 "leaves the model's folder");
}

TEST(OnnxImport, ReadsAModelInHuggingFacesCache) {
  const fs::path snapshot = temp_path("snapshots") / "main";
  fs::create_directories(snapshot);
  fs::create_directory(temp_path("blobs"));
  fs::rename(write_model(external("y", "model.onnx_data", 4)), temp_path("blobs/1f"));
  write_text("blobs/2e", std::string(kThreeFloats));
  fs::create_symlink("../../blobs/1f", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/2e", snapshot / "model.onnx_data");
  EXPECT_TRUE(near(load_onnx(snapshot / "model.onnx")()[0], {1, 2}));
}

TEST(OnnxImport, ExternalDataIsBesideTheModelWhereverItWasWritten) {
  write_text("w", std::string(kThreeFloats));
  const std::string moved =
      replaced(external("y", "w"), "external_data",
               "external_data { key: 'basepath' value: 'old' } external_data");
  EXPECT_TRUE(near(load(moved)()[0], {0, 1}));
}

TEST(OnnxImport, SymbolicDimensionsAreNamedOrFixed) {
  const std::string last = x_of("? seq-len") + integers("start", {-1}) +
                           integers("end", {std::int64_t{1} << 62}) + integers("axis", {1}) +
                           node("Slice", "x start end axis", "y");
  EXPECT_EQ(load(last).inputs()[0].shape, (std::vector<Extent>{"batch", "seq_len"}));
  EXPECT_TRUE(near(load(last)(reshape(arange(6.0), {2, 3}))[0], {2, 5}));
  EXPECT_NO_THROW(load(x_of("n-1 n+1") + node("Relu", "x", "y"))(ones({2, 4})));

  const std::string all_but_one = replaced(last, "[-1]", "[1]");
  EXPECT_TRUE(near(load(all_but_one)(reshape(arange(6.0), {2, 3}))[0], {1, 2, 4, 5}));
  EXPECT_EQ(load(all_but_one, 18, {.sizes = {{"seq_len", 4}}}).outputs()[0].shape,
            (std::vector<Extent>{"batch", 3}));
  EXPECT_EQ(load(all_but_one, 18, {.examples = {{"x", ones({2, 5})}}}).outputs()[0].shape,
            (std::vector<Extent>{2, 4}));
  EXPECT_EQ(load(replaced(last, "[-1]", "[-8]"))(ones({1, 3}))[0].size(), 3);
}

TEST(OnnxImport, ASliceCutsANamedDimensionAtAnySize) {
  const Graph graph = load(x_of("samples") + integers("start", {0}) + integers("end", {160'000}) +
                           node("Slice", "x start end", "y"));
  EXPECT_EQ(graph(ones({200'000}))[0].size(), 160'000);
  EXPECT_EQ(graph(ones({5}))[0].size(), 5);
}

TEST(OnnxImport, ASqueezeWithNoAxesDropsANamedDimensionThatIsOne) {
  const std::string squeezed =
      x_of("batch 1") + node("Squeeze", "x", "y") + declare("output", "y", "batch");
  const Graph graph = load(squeezed);
  EXPECT_EQ(graph(ones({3, 1}))[0].shape(), Shape{3});
  EXPECT_EQ(graph(ones({1, 1}))[0].rank(), 0);
  EXPECT_EQ(compile(graph)(ones({1, 1}))[0].rank(), 0);
  EXPECT_EQ(load(squeezed, 18, {.sizes = {{"batch", 1}}})(ones({1, 1}))[0].rank(), 0);
  // A saved graph holds one case, and refuses the other.
  save_graph(graph, temp_path("graph.json"));
  EXPECT_ERROR(load_graph(temp_path("graph.json"))(ones({1, 1})), kShape, "batch", "from 2");
}

TEST(OnnxImport, AClampOnASizeIsNotLost) {
  const std::string padded_to_eight =
      x_of("length") + integers("eight", {8}) + integers("zero", {0}) + node("Shape", "x", "n") +
      node("Sub", "eight n", "lack") + node("Max", "lack zero", "after") +
      node("Concat", "zero after", "pads", "attribute { name: 'axis' type: INT i: 0 }") +
      node("Pad", "x pads", "y");
  const Graph graph = load(padded_to_eight);
  EXPECT_EQ(graph(ones({3}))[0].size(), 8);
  EXPECT_EQ(graph(ones({11}))[0].size(), 11);
  EXPECT_EQ(load(padded_to_eight, 18, {.sizes = {{"length", 3}}})(ones({3}))[0].size(), 8);
}

TEST(OnnxImport, ATableOfPositionsServesAnyLengthThatItHas) {
  const Graph graph = load(
      x_of("length") + "initializer { name: 'table' data_type: 1 dims: 3 float_data: [1, 2, 3] }" +
      integers("zero", {0}) + node("Shape", "x", "n") + node("Slice", "table zero n", "part") +
      node("Add", "x part", "y"));
  EXPECT_TRUE(near(graph(ones({2}))[0], {2, 3}));
  EXPECT_TRUE(near(graph(ones({3}))[0], {2, 3, 4}));
  EXPECT_ERROR(graph(ones({4})), kShape, "length = 4");
}

std::string resize(const std::string& from, const std::string& to,
                   const std::string& attributes = "") {
  return node("Resize", from, to, "input: '' input: 'scales' " + attributes);
}

std::string scale_of(const std::string& scale) {
  return "initializer { name: 'scales' data_type: 1 dims: 1 float_data: " + scale + " }";
}

TEST(OnnxImport, RefusesWhereOnnxAndItsRuntimesDiffer) {
  const std::string corners = resize(
      "x", "y",
      "attribute { name: 'coordinate_transformation_mode' type: STRING s: 'align_corners' }");
  EXPECT_NO_THROW(load(x_of("6") + scale_of("1.5") + corners));
  EXPECT_ERROR(load(x_of("7") + scale_of("1.5") + corners), kFile, "10.5 positions");
  EXPECT_ERROR(load(x_of("1 1 5") + node("MaxPool", "x", "y",
                                         "attribute { name: 'kernel_shape' type: INTS ints: 2 }"
                                         "attribute { name: 'ceil_mode' type: INT i: 1 } attribute "
                                         "{ name: 'auto_pad' type: STRING s: 'VALID' }")),
               kFile, "ceil_mode");
}

TEST(OnnxImport, RefusesWorkThatIsOutOfProportionToTheFile) {
  EXPECT_ERROR(load(x_of("1") + integers("size", {1, 1, 999, 999}) +
                    node("ConstantOfShape", "size", "image") +
                    node("MaxPool", "image", "pooled",
                         "attribute { name: 'kernel_shape' type: INTS ints: [500, 500] }") +
                    node("ReduceMax", "pooled", "peak") +
                    node("Cast", "peak", "count", "attribute { name: 'to' type: INT i: 7 }") +
                    node("Tile", "x count", "y")),
               kFile, "(Tile)", "depends on a max_pool");
  std::string resizes = x_of("8192") + scale_of("1.5");
  for (int i = 0; i < 100; ++i) resizes += resize("x", "y" + std::to_string(i));
  EXPECT_ERROR(load(resizes), kFile, "(Resize)", "4194304 elements");
}

TEST(OnnxImport, AnInputThatDecidesAShapeNeedsAnExample) {
  const std::string graph =
      x_of("6") + replaced(declare("input", "shape", "2"), "elem_type: 1", "elem_type: 7") +
      node("Reshape", "x shape", "y");
  EXPECT_ERROR(load(graph), kFile, "(Reshape)", "the input \"shape\"", "example");
  EXPECT_TRUE(matches(load(graph, 18, {.examples = {{"shape", ints({3, 2})}}})(ones({6}))[0],
                      ones({3, 2})));
  EXPECT_ERROR(load(graph, 18, {.examples = {{"shape", ints({6})}}}), kFile, "input \"shape\"",
               "[1], expected [2]");
  EXPECT_ERROR(load(graph, 18, {.examples = {{"shape", floats({3, 2.5})}}}), kFile,
               "input \"shape\"", "f32");
}

std::string initializer(const std::string& name, const std::string& rest) {
  return "initializer { name: '" + name + "' data_type: 1 " + rest + " }";
}

std::string pair_of(const std::string& name, const std::string& elements) {
  return initializer(name, "dims: 2 float_data: [" + elements + "]");
}

std::string to_float(const std::string& from, const std::string& to) {
  return node("Cast", from, to, "attribute { name: 'to' type: INT i: 1 }");
}

using NameSet = std::set<std::string>;

NameSet trained_by(const Graph& graph) {
  NameSet names;
  for (const Variable& parameter : graph.parameters()) names.insert(parameter.name());
  return names;
}

TEST(OnnxImport, OnlyWeightsAreTrainable) {
  const Graph graph =
      load(initializer("bias", "dims: 2 float_data: [0, 0]") +
           initializer("val_1", "dims: 2 float_data: [1, 2]") +
           initializer("val_2", "dims: 2 float_data: [1, 1]") +
           initializer("mask", "dims: 2 float_data: [0, -1e9]") +
           initializer("half", "float_data: 0.5") + node("Sum", "bias val_1 val_2 mask half", "y"));
  EXPECT_TRUE(matches(state(graph), {{"bias", zeros({2})}, {"val_1", floats({1, 2})}}));
  EXPECT_EQ(graph.parameters().size(), 2);
  const std::string adapter = x_of("2") + initializer("val_1", "dims: [2, 1] float_data: [0, 0]") +
                              node("MatMul", "x val_1", "y");
  EXPECT_EQ(load(adapter).parameters().size(), 1);
}

TEST(OnnxImport, WhatIsNotUsedAsAWeightIsNotTrained) {
  const std::string start = x_of("batch 2") + pair_of("scale", "1, 2") + pair_of("bias", "3, 4") +
                            pair_of("mean", "5, 6") + pair_of("var", "7, 8");
  const Graph indirect =
      load(start + to_float("scale", "s") + node("Identity", "mean", "m") + to_float("var", "u") +
           node("Identity", "u", "v") + node("BatchNormalization", "x s bias m v", "y"));
  const Graph written_out =
      load(start + initializer("epsilon", "dims: 1 float_data: 1e-5") +
           node("Add", "var epsilon", "v") + node("Sqrt", "v", "deviation") +
           node("Div", "scale deviation", "s") + node("Sub", "x mean", "centered") +
           node("Mul", "centered s", "scaled") + node("Add", "scaled bias", "y"));
  for (const Graph& graph : {indirect, written_out}) {
    EXPECT_EQ(trained_by(graph), (NameSet{"scale", "bias"}));
    EXPECT_TRUE(state(graph).contains("mean") && state(graph).contains("var"));
  }
  const Graph loss = load(x_of("2 2") + integers("labels", {0, 1}) + pair_of("classes", "1, 3") +
                          pair_of("floor", "0, 1") + node("Max", "x floor", "logits") +
                          node("SoftmaxCrossEntropyLoss", "logits labels classes", "y"));
  EXPECT_EQ(trained_by(loss), NameSet());
}

TEST(OnnxImport, TheUserChoosesWhatTrains) {
  const std::string model = x_of("2") + pair_of("center", "1, 2") + pair_of("table", "3, 4") +
                            initializer("gain", "float_data: 2") + node("Sub", "x center", "a") +
                            node("Add", "a table", "b") + node("Mul", "b gain", "y");
  EXPECT_EQ(trained_by(load(model)), NameSet{"table"});
  EXPECT_EQ(trained_by(load(model, 18,
                            {.trainable = {{"center", true}, {"table", false}, {"gain", true}}})),
            (NameSet{"center", "gain"}));
  EXPECT_ERROR(load(model, 18, {.trainable = {{"centre", true}}}), kFile, "\"centre\"");
  EXPECT_ERROR(
      load(x_of("2") + scale_of("2") + resize("x", "y"), 18, {.trainable = {{"scales", true}}}),
      kFile, "\"scales\" cannot be trainable");
}

TEST(OnnxImport, MergedWeightsComeApart) {
  const std::string start = x_of("batch 2") + pair_of("ones", "1, 1") + pair_of("zeros", "0, 0");
  const std::string norms = start + to_float("ones", "scale") +
                            node("LayerNormalization", "x scale zeros", "a") +
                            node("Mul", "a scale", "b") + node("Add", "b zeros", "y");
  EXPECT_EQ(trained_by(load(norms)), (NameSet{"ones", "ones#2", "zeros", "zeros#2"}));
  EXPECT_EQ(trained_by(load(norms, 18, {.keep_sharing = true})), (NameSet{"ones", "zeros"}));

  const Graph batch_norm = load(start + node("BatchNormalization", "x ones zeros zeros ones", "y"));
  EXPECT_EQ(trained_by(batch_norm), (NameSet{"ones", "zeros"}));
  EXPECT_EQ(state(batch_norm).size(), 4);

  const std::string trained = x_of("batch 2") + pair_of("first.bias", "1, 2") +
                              node("Identity", "first.bias", "second.bias") +
                              node("Sum", "x first.bias first.bias second.bias", "y");
  EXPECT_EQ(trained_by(load(trained)), (NameSet{"first.bias", "second.bias"}));
}

TEST(OnnxImport, AnEmbeddingStaysTiedToItsHead) {
  const std::string tokens = replaced(x_of("batch"), "elem_type: 1", "elem_type: 7");
  const auto trained_with = [&](const std::string& elements) {
    return trained_by(
        load(tokens + initializer("table", "dims: [2, 2] float_data: " + elements) +
             node("Identity", "table", "head.weight") + node("Gather", "table x", "rows") +
             node("Transpose", "head.weight", "turned") + node("MatMul", "rows turned", "y")));
  };
  EXPECT_EQ(trained_with("[1, 2, 3, 4]"), NameSet{"table"});
  EXPECT_EQ(trained_with("[1, 1, 1, 1]"), NameSet{"table"});
}

// The model has fresh norms, a buffer, a learned number and a tied head.
TEST(OnnxImport, AFreshModelFromPyTorchTrainsAsItDoesThere) {
  const TensorMap expected = load_tensors(kModels / "fresh.safetensors");
  for (const auto& [file, options] :
       {std::pair("fresh_dynamo.onnx", OnnxOptions()),
        std::pair("fresh_script.onnx",
                  OnnxOptions{.trainable = {{"sines", false}, {"gain", true}}})}) {
    SCOPED_TRACE(file);
    expect_pytorchs_losses(load_onnx(kModels / file, options), expected);
  }
}

TEST(OnnxImport, IndicesMayCoverPartOfATensor) {
  const std::string start = x_of("2 3") +
                            replaced(integers("i", {1, 0}), "dims: 2", "dims: [1, 2]") +
                            node("GatherElements", "x i", "picks");
  const Tensor x = tensor<float>({{1, 2, 3}, {4, 5, 6}});
  EXPECT_TRUE(near(load(start + node("Identity", "picks", "y"))(x)[0], {4, 2}));
  EXPECT_TRUE(
      near(load(start + node("Neg", "picks", "u") + node("ScatterElements", "x i u", "y"))(x)[0],
           {1, -2, 3, -4, 5, 6}));
  const Graph outside = load(x_of("2 3") + integers("i", {0, 3}) + node("GatherND", "x i", "y"));
  EXPECT_ERROR(values(outside(x)[0]), kIndex, "index 3");
}

}  // namespace
}  // namespace reel
