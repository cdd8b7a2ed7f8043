#include "tests/support.h"

namespace reel {
namespace {

TEST(Tape, RecordsEagerWorkAsAFunctionOfItsInputs) {
  const Variable w(floats({1, 2}), {.name = "w"});
  const Tensor x = floats({3, 4});
  const Tensor offset = floats({10, 10});
  Tape tape;
  const Tensor y = sum(w * x + offset);
  w.assign(w - backward(y)[w]);
  const Graph graph = tape.to_graph({x}, {y});

  EXPECT_EQ(y.item<float>(), 31);
  EXPECT_TRUE(near(w, {-2, -2}));
  EXPECT_TRUE(near(graph(floats({1, 1}))[0], {16}));
  EXPECT_TRUE(near(compile(graph)(floats({1, 0}))[0], {17}));
  EXPECT_TRUE(near(w, {-4, -3}));
  EXPECT_EQ(graph.inputs()[0].name, "input0");
  EXPECT_EQ(graph.variables()[0].name, "w");
}

TEST(Tape, CanCutAtAnyTensorAndNameIt) {
  Tape tape;
  const Tensor middle = exp(ones({2}));
  const Tensor end = 2 * middle;
  const Graph graph = tape.to_graph({{"middle", middle}}, {{"end", end}, {"same", middle}});
  EXPECT_TRUE(near(concat(graph(floats({1, 2}))), {2, 4, 1, 2}));
  EXPECT_EQ(graph.outputs()[1].name, "same");
  EXPECT_ERROR(tape.to_graph({middle, middle}, {end}), kInvalidArgument, "two inputs");
  EXPECT_ERROR(tape.to_graph({{"a", middle}}, {{"b", end}, {"b", end}}), kInvalidArgument, "\"b\"");
}

TEST(Tape, SeesInsideCompiledFunctionsAndRecordsDraws) {
  const auto noisy = compile([](const Tensor& x) { return x + rand({3}); });
  const Tensor x = zeros({3});
  manual_seed(4);
  Tape tape;
  const Graph graph = tape.to_graph({x}, {noisy(x)});
  EXPECT_TRUE(matches(graph(x)[0], rand({3}, Generator(4, 1))));
}

TEST(Tape, RefusesAnInputThatItNeverSaw) {
  const Tensor x = ones({2});
  const Tensor y = 2 * x;
  Tape too_late;
  EXPECT_ERROR(too_late.to_graph({x}, {y}), kTrace, "input 0", "before the work");
}

TEST(Tape, AnInputMayBeAnOutputWithNoOpBetween) {
  Tape tape;
  const Tensor x = ints({1});
  EXPECT_TRUE(near(tape.to_graph({x}, {floor(x)})(ints({5}))[0], {5}));
}

Graph taped(const std::function<Tensor(const Tensor&)>& f) {
  const Tensor x = floats({3, 4});
  Tape tape;
  return tape.to_graph({x}, {f(x)});
}

TEST(Tape, RefusesToFreezeWhatDependsOnAnInput) {
  EXPECT_ERROR(taped([](const Tensor& x) { return x / sum(x).item<float>(); }), kTrace, "item",
               "input 0", "after to_graph");
  EXPECT_ERROR(taped([](const Tensor& x) { return tensor(x.to_vector<float>()); }), kTrace,
               "to_vector", "input 0");
  EXPECT_ERROR(taped([](const Tensor& x) { return allclose(x, -x) ? x : -x; }), kTrace, "input 0");
  EXPECT_ERROR(taped([](const Tensor& x) { return x + Variable(2 * x); }), kTrace,
               "a Variable was made", "input 0");
  // The branch is not taken, so no op follows the read.
  const auto capped = [](const Tensor& x) {
    const Tensor y = sum(x);
    return y.item<float>() > 100 ? y / 2 : y;
  };
  EXPECT_ERROR(taped(capped), kTrace, "item");
}

TEST(Tape, RefusesToFreezeADrawOrOneOfItsVariables) {
  EXPECT_ERROR(taped([](const Tensor& x) { return rand({}).item<float>() < 2 ? -x : x; }), kTrace,
               "a random draw");
  const Variable count(scalar(1.0F), {.name = "count"});
  const auto counting = [&](const Tensor& x) {
    count.assign(count + 1);
    return x * count.item<float>();
  };
  EXPECT_ERROR(taped(counting), kTrace, "Variable \"count\"");
}

TEST(Tape, AllowsPrintingNewLayersAndReadingAConstant) {
  const Graph graph = taped([](const Tensor& x) {
    EXPECT_NE(testing::PrintToString(x).find("[3., 4.]"), std::string::npos);
    const Variable weight(rand({2}));
    return x * sum(ones({3})).item<float>() + 0 * weight;
  });
  EXPECT_TRUE(near(graph(floats({1, 2}))[0], {3, 6}));
}

TEST(Tape, NeverFreezesAnInputThatWentToAnotherDevice) {
  const auto there_and_back = [](const Tensor& t) {
    return (2 * t.to(Device::cpu())).to(t.device());
  };
  EXPECT_TRUE(near(taped(there_and_back)(floats({1, 2}))[0], {2, 4}));
  const Graph graph = taped([&](const Tensor& x) {
    there_and_back(x);
    return x * there_and_back(ones({2}));
  });
  EXPECT_TRUE(near(graph(floats({1, 2}))[0], {2, 4}));
}

TEST(Tape, RecordsOneAtATime) {
  const Tape tape;
  EXPECT_ERROR(Tape(), kTrace, "another");
}

TEST(Graph, ChecksItsInputsByName) {
  const Graph graph = trace([](const Tensor& a, const Tensor& b) { return a + b; },
                            {{"a", {"n", 2}}, {"b", {"n", 1}}});
  EXPECT_ERROR(graph(ones({3, 2})), kInvalidArgument, "2 inputs, not 1");
  EXPECT_ERROR(graph(ones({3, 3}), ones({3, 1})), kShape, "\"a\"", "f32[3,3]", "f32[n,2]");
  EXPECT_ERROR(graph(ones({3, 2}), ones({1, 1})), kShape, "\"b\"", "n = 3");
  EXPECT_ERROR(graph(scalar(1.0F), ones({1, 1})), kShape, "\"a\"");
  EXPECT_ERROR(graph(ones({3, 2}, DType::kI32), ones({3, 1})), kDTypeMismatch, "i32");
}

TEST(Graph, DifferentiatesAndKeepsStopGradient) {
  const Graph graph = trace([](const Tensor& x) { return x * stop_gradient(x); }, {{"x", {}}});
  EXPECT_TRUE(near(grad([&](const Tensor& x) { return graph(x)[0]; })(scalar(3.0F)), {3}));
}

TEST(Graph, KeepsAVariablesValueApartFromItsHistory) {
  const Variable w(floats({1, 2}));
  const Graph graph = trace([&](const Tensor& x) { return x * w.value(); }, {{"x", {2}}});
  EXPECT_TRUE(near(backward(sum(graph(ones({2}))[0] * w)) [w], { 1, 2 }));
}

TEST(Trace, NamedDimensionsTakeAnySize) {
  const auto f = [](const Tensor& x) {
    return std::pair(flatten(concat({x, x}, 1)),
                     grad([](const Tensor& t) { return mean(square(t)); })(x));
  };
  const Graph graph = trace(f, {{"x", {"batch", "time", 3}}}, {"flat", "slope"});
  EXPECT_EQ(graph.outputs()[0].shape, std::vector<Extent>{"6*batch*time"});
  save_graph(graph, temp_path("graph.json"));
  const auto loaded = compile(load_graph(temp_path("graph.json")));
  for (const Shape& shape : {Shape{1, 1, 3}, Shape{5, 2, 3}, Shape{0, 2, 3}}) {
    const Tensor x = randn(shape);
    const std::vector<Tensor> results = loaded(x);
    EXPECT_TRUE(matches(results[0], f(x).first));
    EXPECT_TRUE(matches(results[1], 2 * x / x.size(), 1e-6));
  }
}

}  // namespace
}  // namespace reel
