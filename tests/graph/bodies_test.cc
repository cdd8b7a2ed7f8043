// What graphs, plans and files make of the ops that hold functions.

#include "reel/core/ir/function.h"
#include "reel/graph/plan/plan.h"
#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;

Graph reloaded(const Graph& graph) {
  save_graph(graph, temp_path("graph.json"));
  return load_graph(temp_path("graph.json"));
}

Tensor slope_of(const Graph& graph, In x) {
  return grad([&](In at) { return sum(graph(at)[0]); })(x);
}

// The nodes of the graph and of all its bodies.
int node_count(const Graph& graph) {
  int count = 0;
  internal::any_node(internal::data_of(graph),
                     [&](const auto&, const auto&) { return ++count < 0; });
  return count;
}

TEST(Bodies, AHandWrittenDerivativeSurvivesTracingAndSaving) {
  const auto straight_through =
      custom_vjp([](In x) { return round(x); }, [](In x, In, In dy) { return dy * x; });
  const Graph graph = trace([&](In x) { return 2 * straight_through(x); }, {{"x", {"n"}}});
  for (const Graph& each : {graph, reloaded(graph)}) {
    EXPECT_TRUE(near(each(floats({1.25, 3}))[0], {2, 6}));
    EXPECT_TRUE(near(slope_of(each, floats({1.25, 3})), {2.5, 6}));
  }
}

TEST(Bodies, ADerivativeThatCannotBeTracedFailsOnlyWhenItIsNeeded) {
  const auto peeking =
      custom_vjp([](In x) { return 2 * x; }, [](In x, In, In dy) { return dy * x.item<float>(); });
  const Graph graph = reloaded(trace(peeking, {{"x", {}}}));
  EXPECT_TRUE(near(graph(scalar(3.0F))[0], {6}));
  EXPECT_ERROR(slope_of(graph, scalar(3.0F)), kGradient, "custom_vjp");
}

TEST(Bodies, NoGradSurvivesTracingAndSaving) {
  const auto f = [](In x) {
    const Tensor scale = [&] {
      const NoGrad no_grad;
      return x * x;
    }();
    return scale * x;
  };
  const Graph graph = trace(f, {{"x", {"n"}}});
  for (const Graph& each : {graph, reloaded(graph)})
    EXPECT_TRUE(near(slope_of(each, floats({3})), {9}));
}

TEST(Bodies, ANoGradAroundTheTraceIsNoPartOfTheGraph) {
  const Graph graph = [] {
    const NoGrad no_grad;
    return trace([](In x) { return x * x; }, {{"x", {}}});
  }();
  EXPECT_TRUE(near(slope_of(graph, scalar(3.0F)), {6}));
}

TEST(Bodies, AGradientReachesAVariableThroughItsAssignments) {
  const Variable w(scalar(1.0F), {.name = "w"});
  const auto turn = [&](In y) {
    w.assign(w + 1);
    return y * w;
  };
  const Graph graph = reloaded(trace([&](In x) { return repeat_n(2, turn, x); }, {{"x", {}}}));
  // The result is x * 2 * 3, and each factor counts as w.
  EXPECT_TRUE(near(backward(graph(scalar(10.0F))[0])[graph.parameters()[0]], {50}));
}

TEST(Bodies, ALoadedLoopDrawsAssignsAndDifferentiates) {
  const Variable count(scalar(0), {.trainable = false, .name = "count"});
  const Generator generator(5);
  const auto f = [&](In xs) {
    const auto turn = [&](In product, In x) {
      count.assign(count + 1);
      return std::pair(
          product * cond(x > 0, [&] { return x; }, [&] { return -x; }), rand({}, generator));
    };
    return scan(turn, scalar(1.0F), xs);
  };
  const Graph graph = reloaded(trace(f, {{"xs", {"time"}}}));
  const Tensor xs = floats({2, -3, 4});
  const std::vector<Tensor> results = compile(graph)(xs);
  EXPECT_TRUE(near(results[0], {24}));
  EXPECT_TRUE(matches(results[1], f(xs).second));
  EXPECT_TRUE(near(slope_of(graph, floats({2, -5})), {5, -2}));
  EXPECT_TRUE(near(state(graph).at("count"), {5}));
}

TEST(Bodies, ATapeHoldsALoopAsOneOp) {
  const auto recorded = [](std::int64_t turns) {
    const Tensor x = floats({1});
    Tape tape;
    return tape.to_graph({x}, {repeat_n(turns, [](In y) { return 2 * y; }, x)});
  };
  EXPECT_EQ(node_count(recorded(3)), node_count(recorded(30)));
  EXPECT_TRUE(near(recorded(3)(floats({5}))[0], {40}));
}

TEST(Bodies, ATaggersTrainingStepDoesNotGrowWithItsLength) {
  const nn::Embedding words(20, 4);
  const nn::LSTM lstm(4, 3, {.layers = 2, .bidirectional = true});
  const auto step = [&](std::int64_t length) {
    const auto slope = [&](In tokens) {
      return backward(sum(lstm(words(tokens)).output))[words.parameters()[0]];
    };
    return trace(slope, {{"tokens", {2, length}, DType::kI32}});
  };
  EXPECT_EQ(node_count(step(10)), node_count(step(1000)));
}

TEST(Bodies, ASavedGraphIsTheSameFromEveryDevice) {
  const auto saved_from = [](Device device) {
    const Device usual = default_device();
    set_default_device(device);
    manual_seed(1);
    const nn::Sequential images{nn::Conv2d(2, 2, 2, {.groups = 2}), nn::MaxPool2d(2),
                                nn::Flatten(2, 3)};
    const nn::GRU gru(4, 4);
    const nn::MixtureOfExperts experts(4, 2, {.width = 2, .top_k = 1});
    const auto step = [&](In x) {
      const Tensor h = cast(gru(images(x)).output, DType::kF16);
      const Tensor mixed = scaled_dot_product_attention(h, h, h, {.is_causal = true});
      const Tensor y = experts(layer_norm(cast(mixed[0], DType::kF32)));
      return backward(sum(abs(exp(make_complex(y, y)))))[images.parameters()[0]];
    };
    const Graph graph = trace(step, {{"x", {3, 2, 5, 5}}});
    // The weights' last bits may differ.
    for (const Variable& weight : graph.parameters()) weight.assign(round(8 * weight));
    save_graph(graph, temp_path("graph.json"));
    set_default_device(usual);
    return read_text(temp_path("graph.json"));
  };
  const std::string text = saved_from(default_device());
  EXPECT_EQ(text, saved_from(Device::cpu()));
  for (const char* op : {"convolution", "attention", "layer_norm", "max_pool", "recurrence"})
    EXPECT_NE(text.find(R"("op": ")" + std::string(op) + '"'), std::string::npos) << op;
}

}  // namespace
}  // namespace reel
