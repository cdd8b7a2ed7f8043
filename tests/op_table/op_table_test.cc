// The checks that every row of the table goes through.

#include <set>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/function.h"
#include "tests/op_table/op_cases.h"
#include "tests/support.h"

namespace reel::test {

// Names a failing case by its name alone.
void PrintTo(const OpCase& op_case, std::ostream* out) { *out << op_case.name; }

namespace {

using internal::is_inexact;
using List = std::vector<Tensor>;

// How far two ways to the same result may differ.
double rounding(DType dtype) {
  if (dtype == DType::kF16) return 0x1p-10;
  if (dtype == DType::kBF16) return 0x1p-7;
  if (dtype == DType::kF32 || dtype == DType::kComplex64) return 1e-6;
  return is_integer(dtype) ? 0 : 1e-14;
}

List each(List list, const std::function<Tensor(const Tensor&)>& f) {
  for (Tensor& x : list) x = f(x);
  return list;
}

Graph record(const Function& f, const List& inputs) {
  Tape tape;
  // A Tape refuses an input that no op reads, and `imag` does not read a real one.
  each(inputs, stop_gradient);
  return tape.to_graph(inputs, {f(inputs)});
}

// The same values, spread out, in reversed axis order, and from an odd offset.
Tensor as_awkward_view(const Tensor& x) {
  const Tensor turned = transpose(x);
  return transpose(select(stack({ones_like(turned), turned, ones_like(turned)}, -1), -1, 1));
}

// The same values as dense rows with gaps between them.
Tensor as_padded_rows(const Tensor& x) {
  return x.rank() == 0 ? x : slice(concat({ones_like(x), x}, -1), -1, x.size(-1));
}

// The same values, stored from last to first.
Tensor as_reversed(const Tensor& x) { return flip(contiguous(flip(x))); }

Tensor weights_for(const Tensor& x) {
  return reshape(cos(2.4 * arange(x.size(), widest_real())), x.shape());
}

// One number that depends on every element of `y`, each in its own way.
Tensor project(const Tensor& y) {
  const Tensor reals = as_reals(y, widest_real());
  return sum(reals * weights_for(reals));
}

// The result of `f`, as the CPU has it where the default device lacks `dtype`.
Tensor where_it_can(DType dtype, const Function& f, const List& inputs) {
  if (device_has(dtype)) return f(inputs);
  return f(each(inputs, [](const Tensor& x) { return x.to(Device::cpu()); }));
}

void expect_gradient_matches_differences(const std::function<Tensor(const Tensor&)>& f,
                                         const Tensor& x) {
  constexpr double kStep = 1e-6;
  std::vector<double> differences;
  for (const Tensor& nudge : unstack(kStep * eye(x.size(), DType::kF64))) {
    differences.push_back((f(x + nudge) - f(x - nudge)).item<double>() / (2 * kStep));
  }
  EXPECT_TRUE(near(grad(f)(x), differences, 1e-6));
}

class OpTable : public testing::TestWithParam<OpCase> {
 protected:
  static Tensor call(const List& inputs) { return GetParam()(inputs); }

  static void for_each_dtype(const std::function<void(const List&, double tolerance)>& check,
                             const std::vector<DType>& dtypes = GetParam().dtypes()) {
    for (const DType dtype : those_on_device(dtypes)) {
      // Integers are compared in f64.
      if (GetParam().name == "isclose" && is_integer(dtype) && !device_has(DType::kF64)) continue;
      SCOPED_TRACE(dtype);
      check(GetParam().inputs(dtype), rounding(dtype));
    }
  }

  // The projected result, as a function of all the inputs laid end to end.
  static Tensor objective(const Tensor& flat) {
    List inputs;
    std::int64_t start = 0;
    for (const Shape& shape : GetParam().shapes) {
      inputs.push_back(reshape(slice(flat, 0, start, start + element_count(shape)), shape));
      start += element_count(shape);
    }
    return project(call(inputs));
  }

  static Tensor flat_inputs() {
    return concat(each(GetParam().inputs(DType::kF64), [](const Tensor& x) { return flatten(x); }));
  }

  static List example(const List& batches, std::int64_t i) {
    return each(batches, [i](const Tensor& x) { return x[i]; });
  }

  static Tensor loop(const Function& f, const List& batches) {
    List results(batches[0].size(0));
    for (std::int64_t i = 0; i < std::ssize(results); ++i) results[i] = f(example(batches, i));
    return stack(results);
  }
};

TEST_P(OpTable, AgreesWithNumPyAndPyTorch) {
  static const TensorMap golden = load_tensors("tests/golden/ops.safetensors");
  for (const DType dtype : GetParam().reference_dtypes()) {
    const std::string key = GetParam().key(dtype);
    ASSERT_TRUE(golden.contains(key)) << "run tests/golden/update for " << key;
    const Tensor result = where_it_can(dtype, call, GetParam().inputs(dtype));
    const auto on_cpu = [](const Tensor& x) { return as_reals(x.to(Device::cpu())); };
    EXPECT_TRUE(matches(on_cpu(result), on_cpu(golden.at(key)), 1e-13)) << key;
    EXPECT_EQ(is_inexact(result.dtype()), is_inexact(golden.at(key).dtype())) << key;
    EXPECT_EQ(result.is<bool>(), golden.at(key).is<bool>()) << key;
  }
}

TEST_P(OpTable, EachDTypeAgreesWithTheWidestOfItsKind) {
  for_each_dtype([](const List& inputs, double tolerance) {
    const DType own = inputs[0].dtype();
    DType widest = is_integer(own) ? DType::kI64 : DType::kF64;
    if (is_complex(own)) widest = DType::kComplex128;
    const Tensor result = call(inputs);
    const auto widened = [&](const List& given) {
      return call(each(given, [&](const Tensor& x) { return cast(x, widest); }));
    };
    const Tensor wide = where_it_can(widest, widened, inputs);
    if (wide.dtype() == widest) {
      const bool sums_bytes = item_size(own) == 1 && (GetParam().traits & kWidensBytes) != 0;
      EXPECT_EQ(result.dtype(), !sums_bytes ? own : own == DType::kU8 ? DType::kU32 : DType::kI32);
    }
    const bool is_single = tolerance == rounding(DType::kF32);
    EXPECT_TRUE(matches(result, cast(wide, result.dtype()), is_single ? 1e-5 : tolerance));
  });
}

TEST_P(OpTable, CompiledAgreesWithEager) {
  for_each_dtype([](const List& inputs, double tolerance) {
    EXPECT_TRUE(matches(compile(call)(inputs), call(inputs), tolerance));
  });
}

TEST_P(OpTable, ViewsAreAsGoodAsDenseTensors) {
  for_each_dtype([](const List& inputs, double tolerance) {
    for (const auto view : {as_awkward_view, as_padded_rows, as_reversed}) {
      const Function on_views = [view](const List& dense) { return call(each(dense, view)); };
      EXPECT_TRUE(matches(on_views(inputs), call(inputs), tolerance));
      EXPECT_TRUE(matches(compile(on_views)(inputs), call(inputs), tolerance));
    }
  });
}

TEST_P(OpTable, GradientMatchesFiniteDifferences) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  expect_gradient_matches_differences(objective, flat_inputs());
}

TEST_P(OpTable, SecondDerivativeMatchesFiniteDifferences) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  expect_gradient_matches_differences([](const Tensor& x) { return project(grad(objective)(x)); },
                                      flat_inputs());
}

TEST_P(OpTable, ForwardModeAgreesWithReverse) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tensor x = flat_inputs();
  const Tensor v = weights_for(x);
  const auto forward = [&](const Tensor& at) { return jvp(objective, at, v).second; };
  const auto reverse = [&](const Tensor& at) { return dot(grad(objective)(at), v); };
  EXPECT_TRUE(matches(forward(x), reverse(x), 1e-12));

  const Tensor curvature = grad(reverse)(x);
  EXPECT_TRUE(matches(grad(forward)(x), curvature, 1e-12));
  EXPECT_TRUE(matches(hvp(objective, x, v), curvature, 1e-12));
  EXPECT_TRUE(matches(jvp(forward, x, v).second, dot(curvature, v), 1e-12));
}

TEST_P(OpTable, PassesTheGradientChecker) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  for (const DType dtype : GetParam().reference_dtypes()) {
    if (is_integer(dtype)) continue;
    EXPECT_NO_THROW(check_gradients(call, GetParam().inputs(dtype))) << dtype;
  }
}

TEST_P(OpTable, CompiledGradientsAgreeWithEager) {
  const auto gradient = [](const List& x) {
    return grad([](const List& inputs) { return project(call(inputs)); })(x);
  };
  for_each_dtype([&](const List& inputs, double tolerance) {
    if (is_integer(inputs[0].dtype())) return;
    const List eager = gradient(inputs);
    const List compiled = compile(gradient)(inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_EQ(eager[i].dtype(), inputs[i].dtype());
      EXPECT_TRUE(matches(compiled[i], eager[i], 4 * tolerance));
    }
  });
}

TEST_P(OpTable, VmapAgreesWithALoop) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  for (const DType dtype : GetParam().reference_dtypes()) {
    SCOPED_TRACE(dtype);
    const List batches = GetParam().inputs(dtype, {3});
    EXPECT_TRUE(matches(vmap(call)(batches), loop(call, batches), 1e-13));
    for (std::size_t mapped = 0; mapped < batches.size(); ++mapped) {
      const Function of_one = [&](const List& one) {
        List inputs = example(batches, 0);
        inputs[mapped] = one[0];
        return call(inputs);
      };
      const List batch = {batches[mapped]};
      EXPECT_TRUE(matches(vmap(of_one)(batch), loop(of_one, batch), 1e-13)) << mapped;
    }
  }
}

TEST_P(OpTable, TakesEmptyAndLongBatches) {
  const List batches = GetParam().inputs(DType::kF32, {1031});
  for (const Function& f : {Function(vmap(call)), Function(compile(vmap(call)))}) {
    const Tensor results = f(batches);
    for (const int i : {0, 517, 1030}) {
      EXPECT_TRUE(matches(results[i], call(example(batches, i)), 1e-5));
    }
    EXPECT_TRUE(matches(f(GetParam().inputs(DType::kF32, {0})), slice(results, 0, 0, 0)));
  }
}

TEST_P(OpTable, VmapAndGradNestBothWays) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tensor xs = stack({flat_inputs(), 1.01 * flat_inputs()});
  const Tensor expected = stack({grad(objective)(xs[0]), grad(objective)(xs[1])});
  EXPECT_TRUE(matches(vmap(grad(objective))(xs), expected, 1e-12));
  const auto total = [](const Tensor& batch) { return sum(vmap(objective)(batch)); };
  EXPECT_TRUE(matches(grad(total)(xs), expected, 1e-12));
}

TEST_P(OpTable, StaysOnTheDeviceOfItsInputs) {
  const List inputs = GetParam().inputs(DType::kF32);
  const Tensor expected = call(inputs);
  const Device device = default_device();
  set_default_device(Device::cpu());
  const auto check = [&] {
    const auto [result, pull_back] = vjp(call, inputs);
    EXPECT_TRUE(matches(result, expected));
    EXPECT_EQ(pull_back(result)[0].device(), device);
    EXPECT_EQ(jvp(call, inputs, inputs).second.device(), device);
  };
  EXPECT_NO_THROW(check());
  set_default_device(device);
}

TEST_P(OpTable, SurvivesJson) {
  for_each_dtype([](const List& inputs, double) {
    save_graph(record(call, inputs), temp_path("graph.json"));
    if ((GetParam().traits & kPlanOnly) != 0) {
      EXPECT_ERROR(load_graph(temp_path("graph.json")), kFile, "unknown op");
    } else {
      EXPECT_TRUE(matches(load_graph(temp_path("graph.json"))(inputs)[0], call(inputs)));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(, OpTable, testing::ValuesIn(op_cases()),
                         testing::PrintToStringParamName());

TEST(OpTableCoverage, EveryPrimitiveHasARow) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  // The first two have no input to differentiate, and random_test.cc covers them. The third needs a
  // Variable, and bodies_test.cc covers it. The last two are in the gradients of the rows for
  // `scatter` and `take`.
  std::set<std::string_view> covered = {"rand", "randn", "assigned", "scatter", "scatter_add"};
  for (const OpCase& row : op_cases()) {
    for (const DType dtype : row.reference_dtypes()) {
      const Graph graph = record(row, row.inputs(dtype));
      for (const internal::Node& node : internal::data_of(graph).nodes)
        covered.insert(node.op->name);
    }
  }
  // One that only a pass makes, and that has no formula, is tested through the plans that have it.
  for (const internal::Op* op : internal::Op::all())
    EXPECT_TRUE(covered.contains(op->name) || (op->is_plan_only && op->decompose == nullptr))
        << op->name;
}

TEST(OpTableCoverage, FusedKernelsAgreeWithTheirDecompositions) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  int checked = 0;
  for (const OpCase& row : op_cases()) {
    const List inputs = row.inputs(DType::kF64);
    const Graph graph = record(row, inputs);
    const internal::Function& data = internal::data_of(graph);
    List known(data.values.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) known[data.inputs[i].value] = inputs[i];
    for (const auto& [value, tensor] : data.constants) known[value] = tensor;
    for (const internal::Node& node : data.nodes) {
      internal::Tensors operands;
      for (const int input : node.inputs) operands.push_back(known[input]);
      const internal::Tensors results = internal::apply_all(*node.op, operands, node.attributes,
                                                            data.values[node.results[0]].device);
      for (std::size_t i = 0; i < results.size(); ++i) {
        known[node.results[i]] = results[i];
        if (node.op->decompose == nullptr) continue;
        Tensor formula = node.op->decompose(node.attributes, operands)[i];
        // These primitives leave the sign of each vector to the public function.
        if (i > 0 && (node.op->name == "eigh" || node.op->name == "svd"))
          formula *= sign(sum(formula * results[i], -2, /*keepdims=*/true));
        EXPECT_TRUE(matches(results[i], formula, 1e-13)) << row.name;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace reel::test
