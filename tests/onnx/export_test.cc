// What is exported is read back here. check_exports.py has ONNX Runtime read it.

#include "reel/core/base/files/file.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"
#include "reel/graph/call.h"
#include "reel/graph/dimensions.h"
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

// A runtime that gives other results than Reel wherever ONNX's standard lets it.
internal::Tensors apply_unkindly(const internal::Node& node, std::span<const Tensor> inputs,
                                 Device device) {
  using namespace internal;
  const Op& op = *node.op;
  const Attributes& attributes = node.attributes;
  Tensors operands(inputs.begin(), inputs.end());
  const bool of_floats = !inputs.empty() && is_floating(inputs[0].dtype());
  if (&op == &kMax || &op == &kMin || &op == &kMaxPool || &op == &kTopIndices)
    operands[0] = where(isnan(inputs[0]), 0, inputs[0]);
  if (&op == &kCast && of_floats && is_integer(attributes.dtype(0))) {
    const auto [lowest, highest] = integer_range(attributes.dtype(0));
    const Tensor whole = trunc(cast(inputs[0], DType::kF64));
    const double past_highest = static_cast<double>(highest) + 1;
    operands[0] = where((whole >= lowest) & (whole < past_highest), inputs[0], 77);
  }
  if (&op == &kDivide && !of_floats)
    operands[1] = where((inputs[1] == 0) | (inputs[1] == -1), 77, inputs[1]);
  if (&op == &kPow && !of_floats) {
    return {
        cast(pow(cast(inputs[0], DType::kF64), cast(inputs[1], DType::kF64)), inputs[0].dtype())};
  }
  if (&op == &kLayerNorm) {
    const Tensor center = mean(inputs[0], -1, true);
    const Tensor variance = mean(square(inputs[0]), -1, true) - square(center);
    return {(inputs[0] - center) * rsqrt(variance + attributes.real(0)) * inputs[1] + inputs[2]};
  }
  return apply_all(op, operands, attributes, device);
}

Tensor run_elsewhere(const Graph& graph, const std::vector<Tensor>& inputs) {
  using namespace internal;
  const Graph again = round_trip(graph);
  return call_graph(at_sizes(data_of(again), bind_dimensions(data_of(again), inputs)), inputs,
                    apply_unkindly)[0];
}

TEST(OnnxExport, ACastSaturatesInAnyRuntime) {
  const Graph graph = trace([](const Tensor& x) { return cast(x, DType::kU8); }, {{"x", {"n"}}});
  EXPECT_TRUE(near(run_elsewhere(graph, {floats({-5, 300, 254.9, kNan})}), {0, 255, 254, 0}));
}

TEST(OnnxExport, ReliesOnNothingThatTheStandardLeavesOpen) {
  for (const auto& [name, graph, inputs] : test::edge_cases()) {
    const Tensor found = run_elsewhere(graph, inputs);
    const Tensor expected = graph(inputs)[0];
    EXPECT_TRUE(is_floating(found.dtype()) ? matches(found, expected, 1e-5)
                                           : near(all(found == expected), {1}))
        << name;
  }
}

TEST(OnnxExport, ALabelOutOfRangeStaysAnError) {
  const Graph again = round_trip(
      trace([](const Tensor& labels) { return one_hot(labels, 2); }, {{"x", {1}, DType::kI32}}));
  EXPECT_TRUE(near(again(ints({1}))[0], {0, 1}));
  for (const int label : {-1, 2}) EXPECT_ERROR(again(ints({label})), kIndex);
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

// How many nodes of each type the exported graph has, outside any subgraph.
std::map<std::string, int> exported_types(const Graph& graph) {
  const std::filesystem::path path = temp_path("model.onnx");
  save_onnx(graph, path);
  std::ifstream file = internal::open_file(path);
  std::map<std::string, int> counts;
  for (const auto& node : internal::onnx::read_model(file, path).nodes) ++counts[node.type];
  return counts;
}

TEST(OnnxExport, AnImageIsNeverTransposed) {
  const nn::Sequential model{nn::Conv2d(1, 2, 3), nn::Relu(), nn::MaxPool2d(2),
                             nn::Conv2d(2, 2, 2, {.stride = 2, .groups = 2}), nn::AvgPool2d(2)};
  std::map<std::string, int> counts = exported_types(trace(model, {{"x", {"batch", 1, 12, 12}}}));
  EXPECT_EQ(counts["Conv"], 2);
  EXPECT_EQ(counts["AveragePool"], 1);
  EXPECT_EQ(counts["Transpose"], 0);
}

TEST(OnnxExport, LoopsAndRecurrentLayersAreOnnxsOwn) {
  const nn::LSTM lstm(2, 2);
  const nn::GRU gru(2, 2);
  const nn::RNN rnn(2, 2);
  const auto f = [&](const Tensor& x) {
    const auto turn = [](const Tensor& h, const Tensor& row) { return std::pair(h * row, h); };
    const Tensor h = scan(turn, ones({2}), rnn(gru(lstm(x).output).output).output).first;
    return cond(h[0] > 0, exp, sin, while_loop([](const Tensor& y) { return y[0] > 1; }, sqrt, h));
  };
  std::map<std::string, int> counts = exported_types(trace(f, {{"x", {5, 2}}}));
  for (const char* type : {"LSTM", "GRU", "RNN", "Scan", "Loop", "If"})
    EXPECT_EQ(counts[type], 1) << type;
}

TEST(OnnxExport, ASizeOutOfRangeStaysAnError) {
  const Graph again =
      round_trip(trace([](const Tensor& x) { return x.size() < 3 ? -x : 2 * x; }, {{"x", {"n"}}}));
  EXPECT_TRUE(near(again(ones({3}))[0], {2, 2, 2}));
  EXPECT_THROW(values(again(ones({2}))[0]), Error);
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
  EXPECT_ERROR(save([](const Tensor& x) { return linalg::solve(eye(4), transpose(x)); }),
               kInvalidArgument, "no operator", "solve");
  EXPECT_ERROR(save(linalg::svdvals), kInvalidArgument, "no operator", "svd");
  EXPECT_ERROR(save([](const Tensor& x) { return abs(fft::rfft(x)); }), kInvalidArgument, "rfft");
  EXPECT_ERROR(save([](const Tensor& x) { return lgamma(x); }), kInvalidArgument, "lgamma");
  EXPECT_ERROR(save(nn::Relu(), "x"), kInvalidArgument, "share the name \"x\"");
  EXPECT_EQ(read_text(path), "earlier");
}

}  // namespace
}  // namespace reel
