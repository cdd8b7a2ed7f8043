#include <bit>

#include <nlohmann/json.hpp>

#include "tests/support.h"

namespace reel {
namespace {

constexpr const char* kExample = R"({
  "format": "reel-graph",
  "version": 2,
  "dimensions": {"batch": {"example": 960, "least": 0, "step": 1}},
  "inputs": [
    {"name": "x", "dtype": "f32", "shape": ["batch", 2]}
  ],
  "variables": [
    {"name": "total", "dtype": "f32", "shape": [2], "trainable": false}
  ],
  "constants": [],
  "draws": [],
  "generators": [],
  "nodes": [
    {"op": "sum", "inputs": ["x"], "attributes": {"axes": [0], "keepdims": false}, "results": [{"name": "sum", "dtype": "f32", "shape": [2]}]},
    {"op": "add", "inputs": ["total", "sum"], "attributes": {}, "results": [{"name": "add", "dtype": "f32", "shape": [2]}]}
  ],
  "functions": [],
  "outputs": [
    {"name": "y", "value": "sum"}
  ],
  "updates": [
    {"variable": "total", "value": "add"}
  ],
  "data": {
    "total": [0.5,-1.0]
  }
}
)";

Graph load_edited(const std::string& from, const std::string& to) {
  return load_graph(write_text("edited.json", replaced(kExample, from, to)));
}

Graph round_trip(const Graph& graph) {
  save_graph(graph, temp_path("graph.json"));
  EXPECT_TRUE(nlohmann::json::accept(read_text(temp_path("graph.json"))));
  return load_graph(temp_path("graph.json"));
}

TEST(GraphJson, IsWrittenAsTheDocsShow) {
  const Variable total(tensor<float>({0.5, -1}), {.trainable = false, .name = "total"});
  const auto f = [&](const Tensor& x) {
    const Tensor y = sum(x, 0);
    total.assign(total + y);
    return y;
  };
  save_graph(trace(f, {{"x", {"batch", 2}}}, {"y"}), temp_path("graph.json"));
  EXPECT_EQ(read_text(temp_path("graph.json")), kExample);
  EXPECT_NE(read_text("docs/graph_format.md").find(kExample), std::string::npos);
}

TEST(GraphJson, NamesNodesByModuleAndSavesTheSameBytesAgain) {
  const nn::MixtureOfExperts model(6, 3, {.width = 16, .depth = 1, .experts = 2});
  save_graph(trace(model, {{"x", {"rows", "batch", 6}}}), temp_path("graph.json"));
  const std::string text = read_text(temp_path("graph.json"));
  for (const char* name :
       {"router/matmul", "experts.1.0/add", "experts.1.1/layer_norm", "experts.1/gelu", "concat"})
    EXPECT_NE(text.find(std::string(R"([{"name": ")") + name + '"'), std::string::npos) << name;
  save_graph(load_graph(temp_path("graph.json")), temp_path("graph.json"));
  EXPECT_EQ(read_text(temp_path("graph.json")), text);
}

TEST(GraphJson, ALoadedModelFineTunesAsTheModelDoes) {
  const nn::Sequential model{nn::Linear(4, 32), nn::Tanh(), nn::Linear(32, 3)};
  model.parameters()[1].set_trainable(false);
  const Graph loaded = round_trip(trace(model, {{"x", {"batch", 4}}}));
  EXPECT_EQ(loaded.parameters().size(), 3);
  const Trainer original(model, mse_loss, optim::AdamW(model.parameters()));
  const Trainer tuned([&](const Tensor& x) { return loaded(x)[0]; }, mse_loss,
                      optim::AdamW(loaded.parameters()));
  for (const int batch : {5, 1, 5}) {
    const Tensor x = randn({batch, 4});
    const Tensor y = randn({batch, 3});
    EXPECT_TRUE(matches(tuned.train_step(x, y).loss, original.train_step(x, y).loss));
  }
  EXPECT_TRUE(matches(state(loaded), state(model)));
}

TEST(GraphJson, RunsWithItsOwnVariables) {
  const Graph graph = load_graph(write_text("graph.json", std::string("\xEF\xBB\xBF") + kExample));
  EXPECT_TRUE(near(graph(ones({3, 2}))[0], {3, 3}));
  EXPECT_TRUE(near(state(graph).at("total"), {3.5, 2}));
}

TEST(GraphJson, NumbersSurviveExactly) {
  const std::int64_t large = (std::int64_t{1} << 62) + 1;
  const Tensor singles =
      tensor<float>({kNan, kInf, -kInf, -0.0, 0.1, 7.038531e-26F, 3.4028235e38F, 1e-45F, 16777216});
  const auto f = [&] {
    return std::vector{
        singles,         tensor<std::int64_t>({large, -large}), full({}, large, DType::kI64),
        full({}, -kInf), tensor<double>({0.1, 1e300}),          tensor<bool>({true, false})};
  };
  const std::vector<Tensor> loaded = round_trip(trace(f, {}))();
  const auto bits = [](const Tensor& t, std::size_t i) {
    return std::bit_cast<std::uint32_t>(t.to_vector<float>()[i]);
  };
  for (std::size_t i = 0; i < 9; ++i) EXPECT_EQ(bits(loaded[0], i), bits(singles, i)) << i;
  EXPECT_EQ(loaded[1].to_vector<std::int64_t>(), (std::vector{large, -large}));
  EXPECT_EQ(loaded[2].item<std::int64_t>(), large);
  for (const int i : {3, 4, 5}) EXPECT_TRUE(matches(loaded[i], f()[i]));
}

TEST(GraphJson, HalfAndComplexDataSurviveExactly) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tensor parts = tensor<double>({0.1, -kInf, kNan, 0x1p-24});
  std::vector<Tensor> constants;
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kComplex64, DType::kComplex128}) {
    constants.push_back(cast(make_complex(parts, flip(parts)), dtype));
  }
  Tape tape;
  save_graph(tape.to_graph(std::vector<Tensor>(), constants), temp_path("graph.json"));
  const std::vector<Tensor> loaded = load_graph(temp_path("graph.json"))();
  for (std::size_t i = 0; i < constants.size(); ++i) EXPECT_TRUE(matches(loaded[i], constants[i]));
}

TEST(GraphJson, NamesStayTextAndStayDistinct) {
  const Variable a(scalar(1.0F), {.name = "\"x\"\n"});
  const Variable b(scalar(2.0F), {.name = "\"x\"\n"});
  const Variable c(scalar(4.0F), {.name = "add"});
  const Graph graph = round_trip(trace([&] { return a + b + c; }, {}));
  EXPECT_TRUE(near(graph()[0], {7}));
  EXPECT_EQ(state(graph).size(), 3);
}

TEST(GraphJson, ASavedStepTrainsOnWithTheSameBits) {
  const nn::MixtureOfExperts model(96, 20, {.width = 16});
  const Trainer trainer(
      [&](const Tensor& x) { return model(data::scale_features(x) + 0.01 * randn({96})); },
      data::sample_loss, optim::AdamW(model.parameters()));
  const auto samples = data::synthetic_samples(80);
  const data::Loader batches(
      data::TensorDataset(to_input_tensor(samples), to_target_tensor(samples)), {.batch = 8});
  for (const auto& [input, target] : batches) trainer.train_step(input, target);

  const Graph loaded = round_trip(trainer.graph());
  const auto step = compile(loaded);
  for (const auto& [input, target] : batches) {
    EXPECT_TRUE(matches(step(input, target)[0], trainer.train_step(input, target).loss));
  }
  EXPECT_TRUE(matches(state(loaded), state(trainer.graph())));
  EXPECT_TRUE(
      matches(state(loaded).at("experts.3.9.weight"), state(model).at("experts.3.9.weight")));
}

TEST(GraphJson, RefusesABadGraphByName) {
  EXPECT_ERROR(load_edited(R"("op": "add")", R"("op": "frobnicate")"), kFile, "edited.json",
               "node \"add\"", "unknown op \"frobnicate\"");
  EXPECT_ERROR(load_edited(R"(["total", "sum"])", R"(["total", "ghost"])"), kFile, "node \"add\"",
               "\"ghost\"");
  EXPECT_ERROR(load_edited(R"(["x"])", R"(["add"])"), kFile, "node \"sum\"", "nothing before it");
  EXPECT_ERROR(load_edited(R"("sum", "dtype": "f32", "shape": [2])",
                           R"("sum", "dtype": "f32", "shape": [3])"),
               kFile, "\"sum\"", "f32[3]", "f32[2]");
  EXPECT_ERROR(load_edited(R"("version": 2)", R"("version": 3)"), kFile, "version 3 is newer");
  EXPECT_ERROR(load_edited(R"(["total", "sum"])", R"(["total"])"), kFile,
               "add: takes 2 inputs, not 1");
  EXPECT_ERROR(load_edited(R"("axes": [0])", R"("axes": [5])"), kFile, "\"sum\"", "axis 5");
  EXPECT_ERROR(load_edited(R"("attributes": {})", R"("attributes": {"alpha": 2})"), kFile,
               "no attribute \"alpha\"");
  EXPECT_ERROR(load_edited(R"(, "keepdims": false)", ""), kFile, "\"keepdims\" is missing");
  EXPECT_ERROR(load_edited(R"(["batch", 2])", R"(["rows", 2])"), kFile, "input \"x\"", "\"rows\"");
  EXPECT_ERROR(load_edited(R"(["batch", 2])", "[4, 2]"), kFile,
               "no input has the dimension \"batch\"");
  EXPECT_ERROR(load_edited(R"("name": "add")", R"("name": "x")"), kFile, "defined twice");
  EXPECT_ERROR(load_edited(R"("value": "add")", R"("value": "x")"), kFile, "update of \"total\"");
  EXPECT_ERROR(load_edited(R"("variable": "total")", R"("variable": "x")"), kFile,
               "not a variable");
  EXPECT_ERROR(load_edited("[0.5,-1.0]", "[0.5]"), kFile, "variable \"total\"", "2 values, not 1");
  EXPECT_ERROR(load_edited("[0.5,-1.0]", "[0.5,1e39]"), kFile, "variable \"total\"", "f32");
  EXPECT_ERROR(load_edited(R"([2], "trainable")", R"([1000000000], "trainable")"), kFile,
               "values, not 2");
  EXPECT_ERROR(load_edited(R"("total": [)", R"("x": [1], "total": [)"), kFile, "values for \"x\"");
  EXPECT_ERROR(load_edited(R"("name": "y")", R"("name": "")"), kFile, "the name is empty");
  EXPECT_ERROR(load_edited(R"("op": "add")", R"("op": "add", "fast": true)"), kFile, "node \"add\"",
               "unknown member \"fast\"");
  EXPECT_ERROR(load_edited(R"("draws")", R"("subgraphs": [], "draws")"), kFile,
               "unknown member \"subgraphs\"");
}

// The example, with a node that makes `result`.
Graph load_with_node(const std::string& call, const std::string& result) {
  return load_edited(R"({"op": "add")",
                     "{" + call + R"(, "results": [{"name": "new", "dtype": "f32", "shape": )" +
                         result + R"(}]}, {"op": "add")");
}

TEST(GraphJson, RefusesAbsurdSizesByName) {
  const auto broadcast = [](const std::string& shape) {
    return load_with_node(
        R"("op": "broadcast_to", "inputs": ["sum"], "attributes": {"shape": )" + shape + "}",
        shape);
  };
  EXPECT_NO_THROW(broadcast(R"(["batch", "batch", "batch", 1000, 2])"));
  EXPECT_ERROR(broadcast("[1000000000000, 2]"), kFile, "node \"new\"", "too large", "256 GiB");
  EXPECT_ERROR(broadcast("[0, 1000000000000, 2]"), kFile, "node \"new\"", "too large");
  EXPECT_ERROR(broadcast(nlohmann::json(std::vector(65, 1)).dump()), kFile, "65 axes");
  EXPECT_ERROR(load_edited(R"(["batch", 2])", R"(["batch", 1000000000000])"), kFile, "input \"x\"",
               "too large");
  EXPECT_ERROR(load_edited("960", "1000000000000"), kFile, "batch is 1000000000000");
  EXPECT_ERROR(load_edited("[0.5,-1.0]", std::string(100'000, '[')), kFile, "nested over 32 deep");
  const Graph huge =
      trace([] { return sum(broadcast_to(scalar(1.0F), {1'000'000, 1'000'000})); }, {});
  EXPECT_ERROR(save_graph(huge, temp_path("huge.json")), kFile, "broadcast_to", "too large");
}

TEST(GraphJson, RefusesAKernelWhoseTableWouldFillMemory) {
  const auto convolve = [](const Tensor& x, const Tensor& weight) { return conv2d(x, weight); };
  save_graph(trace(convolve, {{"x", {1, 1, 333, 333}}, {"weight", {1, 1, 333, 333}}}),
             temp_path("graph.json"));
  std::string text = read_text(temp_path("graph.json"));
  while (text.find("333") != std::string::npos) text = replaced(text, "333", "30000");
  EXPECT_ERROR(load_graph(write_text("wide.json", text)), kFile, "node \"convolution\"",
               "262144 taps");
}

TEST(GraphJson, RefusesAShapeThatHoldsOnlyAtTheExampleSize) {
  EXPECT_ERROR(load_with_node(R"("op": "exp", "inputs": ["x"], "attributes": {})", "[960, 2]"),
               kFile, "node \"new\"", "f32[960,2]", "f32[961,2]");
}

// A loop of two turns on the f32 `from`, whose body is the function `body`.
nlohmann::json loop_node(const std::string& from, const std::string& body) {
  return {{"op", "scan"},
          {"inputs", {from}},
          {"attributes",
           {{"body", body}, {"carries", 1}, {"sequences", 0}, {"turns", 2}, {"reverse", false}}},
          {"results",
           {{{"name", from + '>' + body}, {"dtype", "f32"}, {"shape", nlohmann::json::array()}}}}};
}

// The function that the docs show, and loops around it that are each the body of the next.
nlohmann::json nested_loops(int depth) {
  const std::string page = read_text("docs/graph_format.md");
  const std::size_t start = page.find(R"({"name": "scan.body")");
  nlohmann::json graph = nlohmann::json::parse(kExample);
  nlohmann::json& functions = graph["functions"];
  functions.push_back(nlohmann::json::parse(page.substr(start, page.find("```", start) - start)));
  for (int i = 1; i <= depth; ++i) {
    nlohmann::json outer = functions.back();
    const std::string carry = outer["inputs"][0]["name"] = "carry" + std::to_string(i);
    outer["nodes"] = {loop_node(carry, outer["name"])};
    outer["outputs"] = {outer["nodes"][0]["results"][0]["name"]};
    outer["name"] = "loop" + std::to_string(i);
    functions.push_back(outer);
  }
  graph.update({{"dimensions", nlohmann::json::object()},
                {"inputs", functions.back()["inputs"]},
                {"nodes", functions.back()["nodes"]},
                {"updates", nlohmann::json::array()}});
  graph["outputs"][0]["value"] = functions.back()["outputs"][0];
  functions.erase(depth);
  return graph;
}

Graph load_json(const nlohmann::json& graph) {
  return load_graph(write_text("graph.json", graph.dump()));
}

TEST(GraphJson, FunctionsNestAsTheDocsSay) {
  EXPECT_TRUE(near(compile(load_json(nested_loops(3)))(scalar(1.0F))[0], {256}));
  EXPECT_NO_THROW(compile(round_trip(load_json(nested_loops(32)))).prepare({scalar(1.0F)}));
  EXPECT_ERROR(load_json(nested_loops(33)), kFile, "\"scan.body\" is nested more than 32 deep");
  EXPECT_ERROR(load_json(nested_loops(5000)), kFile, "nested more than 32 deep");
}

TEST(GraphJson, RefusesABadFunctionByName) {
  const auto load_with = [](const char* place, const nlohmann::json& value) {
    nlohmann::json graph = nested_loops(3);
    graph[nlohmann::json::json_pointer(place)] = value;
    load_json(graph);
  };
  const char* const innermost = "/functions/1/nodes/0/attributes/body";
  EXPECT_ERROR(load_with(innermost, "loop1"), kFile, "function \"loop1\" calls itself");
  EXPECT_ERROR(load_with(innermost, "loop2"), kFile, "function \"loop2\" calls itself");
  EXPECT_ERROR(load_with(innermost, "ghost"), kFile, "no function \"ghost\"");
  EXPECT_ERROR(load_with("/nodes/1", loop_node("carry3", "loop1")), kFile,
               "\"loop1\" belongs to an earlier node");
  EXPECT_ERROR(load_with("/nodes/0/attributes/body", "loop1"), kFile,
               "leads to function \"loop2\"");
  EXPECT_ERROR(load_with("/functions/0/nodes/0/inputs/1", "total"), kFile, "function \"scan.body\"",
               "reads \"total\"");
  EXPECT_ERROR(
      load_with("/functions/0/nodes/0", nlohmann::json::parse(R"({"op": "cast", "inputs": ["carry"],
      "attributes": {"dtype": "i32"}, "results": [{"name": "twice", "dtype": "i32", "shape": []}]})")),
      kFile, "carry 0", "i32[]", "f32[]");
  EXPECT_ERROR(load_with("/nodes/0/attributes/carries", 2), kFile, "more carries");
  EXPECT_ERROR(load_with("/nodes/0/attributes/turns", -1), kFile, "-1 turns");
}

TEST(GraphJson, RefusesWhatIsNotAGraph) {
  EXPECT_ERROR(load_graph(temp_path("absent.json")), kFile, "absent.json", "No such file");
  EXPECT_ERROR(load_graph(write_text("list.json", "[1]")), kFile, "not a Reel graph");
  const std::string whole = kExample;
  for (std::size_t length = 0; length + 2 < whole.size(); length += 37) {
    EXPECT_ERROR(load_graph(write_text("cut.json", whole.substr(0, length))), kFile, "broken JSON");
  }
}

}  // namespace
}  // namespace reel
