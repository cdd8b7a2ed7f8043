// Branches, loops and a model's own functions. ONNX's own cases cover their usual forms.

#include "tests/onnx/text_models.h"

namespace reel {
namespace {

using std::to_string;

std::string x_of(const std::string& extents) { return declare("input", "x", extents); }

// A graph attribute, whose inputs and outputs are as `node` takes them.
std::string subgraph(const std::string& name, const std::string& inputs, const std::string& nodes,
                     const std::string& outputs) {
  return "attribute { name: '" + name + "' type: GRAPH g { " + untyped("input", inputs) + nodes +
         untyped("output", outputs) + " } } ";
}

std::string number(const std::string& name, double value) {
  return "initializer { name: '" + name + "' data_type: 1 float_data: " + to_string(value) + " } ";
}

std::string count(const std::string& name, int value) {
  return "initializer { name: '" + name + "' data_type: 7 int64_data: " + to_string(value) + " } ";
}

// "y" is the result of `if_true` where "x" is above 0, and otherwise minus "x".
std::string branch_on_x(const std::string& if_true) {
  return x_of("") + number("zero", 0) + node("Greater", "x zero", "positive") +
         node("If", "positive", "y",
              subgraph("then_branch", "", if_true, "a") +
                  subgraph("else_branch", "", node("Neg", "x", "b"), "b"));
}

Tensor slope_of(const Graph& graph, const Tensor& x) {
  return grad([&](const Tensor& at) { return sum(graph(at)[0]); })(x);
}

TEST(OnnxIf, ABranchOnAValueStaysInTheGraph) {
  const Graph graph = load_onnx(write_model(branch_on_x(node("Sqrt", "x", "a"))));
  EXPECT_TRUE(near(compile(graph)(scalar(9.0F))[0], {3}));
  EXPECT_TRUE(near(compile(graph)(scalar(-9.0F))[0], {9}));
  EXPECT_TRUE(near(slope_of(graph, scalar(4.0F)), {0.25}));
  EXPECT_TRUE(near(slope_of(graph, scalar(-4.0F)), {-1}));
}

TEST(OnnxIf, ABranchOnASizeIsRightAtEverySize) {
  const Graph graph = load_onnx(write_model(
      x_of("n") + integers("one", {1}) + node("Shape", "x", "n") + node("Equal", "n one", "alone") +
      node("If", "alone", "y",
           subgraph("then_branch", "", node("Squeeze", "x", "a"), "a") +
               subgraph("else_branch", "", node("Neg", "x", "b"), "b"))));
  EXPECT_TRUE(matches(graph(floats({1, 2}))[0], floats({-1, -2})));
  EXPECT_TRUE(matches(graph(floats({5}))[0], scalar(5.0F)));
}

TEST(OnnxIf, ABranchForOneSizeIsTakenOrRefusedAndNeverLost) {
  const auto negated_at = [](int size) {
    return load_onnx(
        write_model(x_of("n") + integers("size", {size}) + node("Shape", "x", "n") +
                    node("Equal", "n size", "is_it") +
                    node("If", "is_it", "y",
                         subgraph("then_branch", "", node("Neg", "x", "a"), "a") +
                             subgraph("else_branch", "", node("Relu", "x", "b"), "b"))));
  };
  EXPECT_TRUE(near(sum(negated_at(5)(ones({5}))[0]), {-5}));
  const Graph unprobed = negated_at(7777);
  EXPECT_TRUE(near(sum(compile(unprobed)(ones({7778}))[0]), {7778}));
  EXPECT_ERROR(values(unprobed(ones({7777}))[0]), kShape, "another branch");
  EXPECT_ERROR(values(compile(unprobed)(ones({7777}))[0]), kShape, "another branch");
}

TEST(OnnxIf, RefusesBranchesThatDisagree) {
  EXPECT_ERROR(
      load_onnx(write_model(integers("axis", {0}) + branch_on_x(node("Unsqueeze", "x axis", "a")))),
      kFile, "(If)", "f32[1]", "f32[]");
}

TEST(OnnxIf, TheListOfMissingOperatorsLooksInsideBodies) {
  EXPECT_ERROR(load_onnx(write_model(
                   branch_on_x(node("BitShift", "x", "c") + node("StringSplit", "c", "a")))),
               kFile, R"(unsupported ONNX ops: "BitShift", "StringSplit")");
}

// Doubles "x" for as long as it is under 100, in at most `trips` turns.
std::string doubling(const std::string& trips, const std::string& outputs,
                     const std::string& stacked) {
  return x_of("") + number("limit", 100) + node("Less", "x limit", "start") +
         node("Loop", "", outputs,
              "input: ['" + trips + "', 'start', 'x'] " +
                  subgraph(
                      "body", "turn holds before",
                      node("Add", "before before", "after") + node("Less", "after limit", "again"),
                      "again after " + stacked));
}

TEST(OnnxLoop, EndsOnItsConditionOrItsTripCount) {
  const auto unlimited = compile(load_onnx(write_model(doubling("", "y", ""))));
  EXPECT_TRUE(near(unlimited(scalar(3.0F))[0], {192}));
  EXPECT_TRUE(near(unlimited(scalar(500.0F))[0], {500}));
  const Graph limited = load_onnx(write_model(count("trips", 4) + doubling("trips", "y", "")));
  EXPECT_TRUE(near(limited(scalar(3.0F))[0], {48}));
  EXPECT_TRUE(near(slope_of(limited, scalar(30.0F)), {4}));
}

TEST(OnnxLoop, RefusesALengthThatDependsOnValues) {
  EXPECT_ERROR(load_onnx(write_model(doubling("", "last y", "before"))), kFile, "(Loop)",
               "depends on values");
}

TEST(OnnxLoop, ATripCountMayBeANamedDimension) {
  const Graph graph = load_onnx(write_model(
      x_of("time") + number("zero", 0) + node("Size", "x", "trips") +
      node("Loop", "", "last y",
           "input: ['trips', '', 'zero'] " +
               subgraph("body", "turn holds before",
                        node("Gather", "x turn", "item") + node("Add", "before item", "after"),
                        "holds after after"))));
  EXPECT_EQ(graph.outputs()[0].shape, std::vector<Extent>{"time"});
  EXPECT_TRUE(near(compile(graph)(floats({1, 2, 3}))[0], {1, 3, 6}));
  EXPECT_TRUE(near(slope_of(graph, ones({4})), {4, 3, 2, 1}));
}

TEST(OnnxLoop, ACarryThatGrowsIsUnrolledWithinALimit) {
  const auto growing = [](int trips, const std::string& part) {
    return load_onnx(
        write_model(x_of("1") + count("trips", trips) +
                    node("Loop", "", "y",
                         "input: ['trips', '', 'x'] " +
                             subgraph("body", "turn holds before",
                                      node("Concat", "before " + part, "after",
                                           "attribute { name: 'axis' type: INT i: 0 }"),
                                      "holds after"))));
  };
  EXPECT_TRUE(near(growing(2, "before")(floats({7}))[0], {7, 7, 7, 7}));
  EXPECT_ERROR(growing(1'000'000'000, "x"), kFile, "(Loop)", "carry", "unrolling");
}

std::string call(const std::string& function, const std::string& from, const std::string& to,
                 const std::string& attributes = "") {
  return node(function, from, to, "domain: 'own' " + attributes);
}

// A function from "a" to "b".
std::string function(const std::string& name, const std::string& nodes) {
  return "functions { domain: 'own' name: '" + name + "' input: 'a' output: 'b' " + nodes + " } ";
}

Graph load_calling(const std::string& nodes, const std::string& functions) {
  return load_onnx(write_model(x_of("2") + nodes, {18}, functions));
}

TEST(OnnxFunctions, EachCallHasItsOwnNamesAndAttributes) {
  const std::string leaky =
      function("Leaky", node("LeakyRelu", "a", "y",
                             "attribute { name: 'alpha' type: FLOAT ref_attr_name: 'slope' }") +
                            node("Add", "y y", "b") +
                            "attribute_proto { name: 'slope' type: FLOAT f: 0.25 }");
  const Graph graph =
      load_calling(call("Leaky", "x", "once", "attribute { name: 'slope' type: FLOAT f: 3 }") +
                       call("Leaky", "once", "y"),
                   leaky);
  EXPECT_TRUE(near(graph(floats({-1, 1}))[0], {-3, 4}));
}

TEST(OnnxFunctions, RefusesOneThatCallsItselfNestsTooDeepOrMultiplies) {
  EXPECT_ERROR(load_calling(call("F", "x", "y"), function("F", call("G", "a", "b")) +
                                                     function("G", call("F", "a", "b"))),
               kFile, "\"own.F\" calls itself");
  const auto chain = [](int depth, bool calls_twice) {
    std::string functions = function("F" + to_string(depth), node("Neg", "a", "b"));
    for (int i = 0; i < depth; ++i) {
      const std::string next = "F" + to_string(i + 1);
      functions +=
          function("F" + to_string(i), calls_twice ? call(next, "a", "c") + call(next, "c", "b")
                                                   : call(next, "a", "b"));
    }
    return load_calling(call("F0", "x", "y"), functions);
  };
  EXPECT_TRUE(near(chain(31, false)(ones({2}))[0], {-1, -1}));
  EXPECT_ERROR(chain(32, false), kFile, "\"own.F32\" is nested more than 32 deep");
  EXPECT_ERROR(chain(31, true), kFile, "too many nodes");
}

}  // namespace
}  // namespace reel
