#include <algorithm>
#include <cmath>

#include "tests/support.h"

namespace reel {
namespace {

OpDefinition power_definition(const std::string& name) {
  return {.name = name,
          .attributes = {{"exponent", 3}},
          .shape = [](const OpContext& call) { return call.input_type(0); },
          .cpu =
              [](const KernelContext& call) {
                std::ranges::transform(
                    call.input<double>(0), call.output<double>(0).begin(), [&](double x) {
                      if (x < 0) throw Error(ErrorKind::kInvalidArgument, "negative base");
                      return std::pow(x, call.attribute("exponent"));
                    });
              }};
}

// Its derivative uses the op itself, so it has them to any order.
const CustomOp& power(bool forward) {
  static const auto define = [](bool by_jvp) {
    OpDefinition definition = power_definition(by_jvp ? "power_by_jvp" : "power");
    (by_jvp ? definition.jvp : definition.vjp) = [=](const DerivativeContext& call,
                                                     const std::vector<Tensor>& d) {
      const double n = call.attribute("exponent");
      return d[0] * n * power(by_jvp).with("exponent", n - 1)(call.input(0));
    };
    definition.maps_leading_axes = by_jvp;
    return define_op(definition);
  };
  static const CustomOp ops[] = {define(false), define(true)};
  return ops[forward ? 1 : 0];
}

// The dot product of two vectors, and the number of their elements.
const CustomOp kDotAndCount = define_op({
    .name = "dot_and_count",
    .inputs = 2,
    .shape =
        [](const OpContext& call) {
          if (call.input_type(0) != call.input_type(1))
            throw Error(ErrorKind::kShape, "they differ");
          return std::vector<TensorType>{{DType::kF64, {}}, {DType::kI32, {}}};
        },
    .cpu =
        [](const KernelContext& call) {
          for (std::size_t i = 0; i < call.input<double>(0).size(); ++i) {
            call.output<double>(0)[0] += call.input<double>(0)[i] * call.input<double>(1)[i];
            ++call.output<int>(1)[0];
          }
        },
    .vjp =
        [](const DerivativeContext& call, const std::vector<Tensor>& d) {
          return std::vector{d[0] * call.input(1), d[0] * call.input(0)};
        },
});

class DefineOp : public BothModes {};
RUN_IN_BOTH_MODES(DefineOp);

TEST_P(DefineOp, EitherRuleGivesEveryDerivative) {
  for (const bool forward : {false, true}) {
    const CustomOp f = power(forward).with("exponent", 4);
    const auto all = in_mode([&](const Tensor& x) {
      return stack({f(x), vmap(grad(f))(x), jvp(f, x, ones_like(x)).second, vmap(grad(grad(f)))(x),
                    diag(jacobian(f)(x))});
    });
    EXPECT_TRUE(near(all(tensor<double>({1, 2})), {1, 16, 4, 32, 4, 32, 12, 48, 4, 32}));
    EXPECT_NO_THROW(check_gradients(f, tensor<double>({1, 2})));
  }
}

TEST_P(DefineOp, TakesViewsAndHasSeveralInputsAndOutputs) {
  const auto f = [](const Tensor& row) { return kDotAndCount.apply({row, flip(row)}); };
  const auto [results, gradient] = in_mode([&](const Tensor& x) {
    return std::pair(vmap(f)(transpose(x)),
                     grad([&](const Tensor& t) { return sum(vmap(f)(t)[0]); })(x));
  })(tensor<double>({{1, 2, 3}, {4, 5, 6}}));
  EXPECT_TRUE(near(results[0], {8, 20, 36}));
  EXPECT_TRUE(matches(results[1], ints({2, 2, 2})));
  EXPECT_TRUE(near(gradient, {6, 4, 2, 12, 10, 8}));
}

TEST_P(DefineOp, AKernelThatThrowsChangesNoVariable) {
  const Variable w(scalar(2.0));
  const auto step = in_mode([&](const Tensor& x) { w.assign(w * power(false)(x)); });
  step(scalar(2.0));
  EXPECT_ERROR(step(scalar(-2.0)), kInvalidArgument, "negative base");
  EXPECT_TRUE(near(w, {16}));
}

TEST(CustomOp, WithNoDerivativeIsAnErrorNotAZero) {
  const CustomOp f = define_op(power_definition("opaque"));
  EXPECT_ERROR(backward(f(Variable(scalar(2.0)))), kGradient, "user.opaque", "no derivative");
  EXPECT_ERROR(jvp(f, scalar(2.0), scalar(1.0)), kGradient, "user.opaque", "no derivative");
}

TEST(CustomOp, SurvivesJsonWhereItIsDefined) {
  const auto f = [](const Tensor& x) { return power(false).with("exponent", 0.5)(x); };
  save_graph(trace(f, {{"x", {"batch"}, DType::kF64}}, {"y"}), temp_path("graph.json"));
  const std::string text = read_text(temp_path("graph.json"));
  const Graph graph = load_graph(temp_path("graph.json"));
  EXPECT_TRUE(near(compile(graph)(tensor<double>({4, 9}))[0], {2, 3}));
  EXPECT_TRUE(
      near(grad([&](const Tensor& x) { return graph(x)[0]; })(tensor<double>({4})), {0.25}));
  EXPECT_ERROR(load_graph(write_text("other.json", replaced(text, R"("op": "user.power")",
                                                            R"("op": "user.absent")"))),
               kFile, "user.absent", "define_op");
}

TEST(CustomOp, NamesWhatIsWrong) {
  const Tensor x = scalar(1.0);
  EXPECT_ERROR(power(false)(x, x), kInvalidArgument, "user.power", "2");
  EXPECT_ERROR(power(false)(scalar(1.0F)), kDTypeMismatch, "user.power", "f64", "f32");
  EXPECT_ERROR(power(false).with("base", 2), kInvalidArgument, "user.power", "base");
  EXPECT_ERROR(kDotAndCount(x, x), kInvalidArgument, "2 outputs");
  EXPECT_ERROR(kDotAndCount.apply({x, ones({2})}), kShape, "they differ");
  EXPECT_ERROR(define_op(power_definition("power")), kInvalidArgument, "user.power");
  EXPECT_ERROR(define_op(power_definition("a b")), kInvalidArgument, "define_op", "a b");
  EXPECT_ERROR(define_op({.name = "bare"}), kInvalidArgument, "bare", "shape rule");
}

}  // namespace
}  // namespace reel
