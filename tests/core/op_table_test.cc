// The checks that every row of op_cases.cc goes through.

#include <set>

#include "reel/core/apply.h"
#include "reel/graph/graph_data.h"
#include "tests/op_cases.h"

namespace reel {

// Names a failing case by its name alone.
void PrintTo(const OpCase& op_case, std::ostream* out) { *out << op_case.name; }

namespace {

Graph record(const Function& f, const std::vector<Tensor>& inputs) {
  Tape tape;
  return tape.to_graph(inputs, {f(inputs)});
}

// The same values, spread out, in reversed axis order, and from an odd offset.
Tensor as_awkward_view(const Tensor& x) {
  const Tensor flipped = transpose(x);
  return transpose(
      squeeze(slice(stack({ones_like(flipped), flipped, ones_like(flipped)}, -1), -1, 1, 2), -1));
}

// The same values as dense rows with gaps between them.
Tensor as_padded_rows(const Tensor& x) {
  return x.rank() == 0 ? x : slice(concat({ones_like(x), x}, -1), -1, x.size(-1));
}

// One number that depends on every element of `y`, each in its own way.
Tensor project(const Tensor& y) { return sum(y * randn(y.shape(), Generator(3), y.dtype())); }

void expect_gradient_matches_differences(const std::function<Tensor(const Tensor&)>& f,
                                         const Tensor& x) {
  constexpr double kStep = 1e-6;
  std::vector<double> differences;
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const Tensor nudge = kStep * reshape(cast(arange(x.size()) == i, DType::kF64), x.shape());
    differences.push_back((f(x + nudge).item<double>() - f(x - nudge).item<double>()) /
                          (2 * kStep));
  }
  EXPECT_TRUE(near(grad(f)(x), differences, 1e-6));
}

class OpTable : public testing::TestWithParam<OpCase> {
 protected:
  static Tensor call(const std::vector<Tensor>& inputs) { return GetParam().function(inputs); }

  // The projected result, as a function of all the inputs laid end to end.
  static Tensor objective(const Tensor& flat) {
    std::vector<Tensor> inputs;
    std::int64_t start = 0;
    for (const Shape& shape : GetParam().shapes) {
      inputs.push_back(reshape(slice(flat, 0, start, start + element_count(shape)), shape));
      start += element_count(shape);
    }
    return project(call(inputs));
  }

  static Tensor flat_inputs() {
    std::vector<Tensor> inputs = GetParam().inputs(DType::kF64);
    for (Tensor& input : inputs) input = flatten(input);
    return concat(inputs);
  }

  const std::vector<Tensor> f32_ = GetParam().inputs(DType::kF32);
  const std::vector<Tensor> f64_ = GetParam().inputs(DType::kF64);
};

TEST_P(OpTable, F32AgreesWithF64) {
  EXPECT_TRUE(matches(call(f32_), cast(call(f64_), DType::kF32), 1e-5));
}

TEST_P(OpTable, CompiledAgreesWithEager) {
  const auto compiled = compile(GetParam().function);
  EXPECT_TRUE(matches(compiled(f32_), call(f32_), 1e-6));
  EXPECT_TRUE(matches(compiled(f64_), call(f64_), 1e-14));
}

TEST_P(OpTable, ViewsAreAsGoodAsDenseTensors) {
  for (const auto view : {as_awkward_view, as_padded_rows}) {
    const Function on_views = [view](std::vector<Tensor> inputs) {
      for (Tensor& input : inputs) input = view(input);
      return call(inputs);
    };
    EXPECT_TRUE(matches(on_views(f32_), call(f32_), 1e-6));
    EXPECT_TRUE(matches(compile(on_views)(f32_), call(f32_), 1e-6));
  }
}

TEST_P(OpTable, GradientMatchesFiniteDifferences) {
  expect_gradient_matches_differences(objective, flat_inputs());
}

TEST_P(OpTable, SecondDerivativeMatchesFiniteDifferences) {
  expect_gradient_matches_differences([](const Tensor& x) { return project(grad(objective)(x)); },
                                      flat_inputs());
}

TEST_P(OpTable, SurvivesJson) {
  save_graph(record(GetParam().function, f32_), temp_path("graph.json"));
  EXPECT_TRUE(matches(load_graph(temp_path("graph.json"))(f32_)[0], call(f32_)));
}

INSTANTIATE_TEST_SUITE_P(, OpTable, testing::ValuesIn(op_cases()),
                         testing::PrintToStringParamName());

TEST(OpTableCoverage, EveryPrimitiveHasARow) {
  // These two have no input to differentiate, and random_test.cc covers them.
  std::set<std::string_view> covered = {"rand", "randn"};
  for (const OpCase& op_case : op_cases()) {
    const Graph graph = record(op_case.function, op_case.inputs(DType::kF64));
    for (const internal::Node& node : internal::data_of(graph).nodes) covered.insert(node.op->name);
  }
  for (const internal::Op* op : internal::Op::all())
    EXPECT_TRUE(covered.contains(op->name)) << op->name;
}

TEST(OpTableCoverage, FusedKernelsAgreeWithTheirDecompositions) {
  int checked = 0;
  for (const OpCase& op_case : op_cases()) {
    const std::vector<Tensor> inputs = op_case.inputs(DType::kF64);
    const Graph graph = record(op_case.function, inputs);
    const internal::GraphData& data = internal::data_of(graph);
    std::vector<Tensor> known(data.values.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) known[data.inputs[i].value] = inputs[i];
    for (const auto& [value, tensor] : data.constants) known[value] = tensor;
    for (const internal::Node& node : data.nodes) {
      internal::Tensors operands;
      for (const int input : node.inputs) operands.push_back(known[input]);
      const internal::Tensors results = internal::apply_all(*node.op, operands, node.attributes);
      for (std::size_t i = 0; i < results.size(); ++i) {
        known[node.results[i]] = results[i];
        if (node.op->decompose == nullptr) continue;
        EXPECT_TRUE(matches(results[i], node.op->decompose(node.attributes, operands)[i], 1e-13))
            << op_case.name;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace reel
