// What the edges of the ops mean, eagerly and compiled, on short inputs and on long ones.

#include <cfenv>
#include <numbers>

#include "tests/edges.h"

namespace reel {
namespace {

constexpr int kLowest = std::numeric_limits<int>::min();
constexpr int kHighest = std::numeric_limits<int>::max();

RUN_IN_BOTH_MODES(Edges);

TEST_P(Edges, RowsColumnsAndScalarsBroadcast) {
  const Function times = [](In x) { return x[0] * x[1]; };
  const Tensor m = tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_TRUE(near(run(times, {m, floats({10, 20, 30})}), {10, 40, 90, 40, 100, 180}));
  EXPECT_TRUE(near(run(times, {m, tensor<float>({10, 100}, {2, 1})}), {10, 20, 30, 400, 500, 600}));
  EXPECT_TRUE(near(run(times, {scalar(2.0F), m}), {2, 4, 6, 8, 10, 12}));
  EXPECT_EQ(run(times, {zeros({0}), ones({1})}).shape(), Shape{0});
}

TEST_P(Edges, TensorsNeverPromoteAndScalarsTakeTheirDType) {
  EXPECT_ERROR(run([](In x) { return x[0] + x[1]; }, {ones({2}), ints({1, 2})}), kDTypeMismatch,
               "add", "f32", "i32");
  EXPECT_TRUE(matches(run([](In x) { return 2.0 * x[0]; }, {ints({4})}), ints({8})));
  if (device_has(DType::kF64)) {
    EXPECT_TRUE(matches(run([](In x) { return x[0] + 0.1; }, {scalar(0.0)}), scalar(0.1)));
  }
  EXPECT_ERROR(run([](In x) { return x[0] * 2.5; }, {ints({1})}), kInvalidArgument, "multiply",
               "i32", "2.5");
  EXPECT_ERROR(run([](In x) { return x[0] + (1L << 31); }, {ints({1})}), kInvalidArgument,
               "2147483648");
  EXPECT_ERROR(run([](In x) { return x[0] < kNan; }, {ints({1})}), kInvalidArgument, "nan");
  EXPECT_ERROR(run([](In x) { return x[0] * 2; }, {scalar(true)}), kInvalidArgument, "bool");
  EXPECT_ERROR(run([](In x) { return exp(x[0]); }, {ints({1})}), kDTypeMismatch, "exp", "i32");
  EXPECT_ERROR(run([](In x) { return mean(x[0]); }, {ints({1})}), kDTypeMismatch, "mean", "i32");
}

TEST_P(Edges, FloatDivisionByZeroIsIeee) {
  expect_each(operator/, floats({1, -1, 0}), floats({0, 0, 0}), {kInf, -kInf, kNan});
}

TEST_P(Edges, AFloatRemainderHasTheDivisorsSign) {
  expect_each(operator%, floats({-7, 7, 7.5, 6, 1}), floats({3, -3, 2, -3, 0}),
              {2, -2, 1.5, 0, kNan});
}

TEST_P(Edges, IntegersWrapAndTruncate) {
  expect_each(operator+, ints({kHighest}), ints({1}), {kLowest});
  expect_each(operator-, ints({kLowest}), ints({1}), {kHighest});
  expect_each(operator*, ints({65536, kHighest}), ints({65536, 2}), {0, -2});
  expect_each(operator/, ints({-7, 7, 5, kLowest}), ints({2, -2, 0, -1}), {-3, -3, 0, kLowest});
  expect_each(operator%, ints({-7, 7, 5, kLowest}), ints({2, -2, 0, -1}), {-1, 1, 0, 0});
  expect_each(abs, ints({-3, kLowest}), {3, kLowest});
  expect_each(sign, ints({-3, 0, 9}), {-1, 0, 1});
  EXPECT_TRUE(near(run([](In x) { return sum(x[0]); }, {ints({kHighest, 1})}), {kLowest}));
}

TEST_P(Edges, BoolTimesIsAndAndASumCounts) {
  const Tensor a = tensor<bool>({false, false, true, true});
  const Tensor b = tensor<bool>({false, true, false, true});
  expect_each(operator*, a, b, {0, 0, 0, 1});
  expect_each(operator+, a, b, {0, 1, 1, 1});
  expect_each(logical_not, a, {1, 1, 0, 0});
  EXPECT_TRUE(matches(run([](In x) { return sum(x[0]); }, {a}), scalar(2)));
}

TEST_P(Edges, NanIsKept) {
  for (const auto f : std::initializer_list<Tensor (*)(const Tensor&)>{
           relu,  abs,        sign,        exp,       log,      sqrt,        tanh,  erf,   sigmoid,
           gelu,  expm1,      log1p,       exp2,      log2,     log10,       rsqrt, sin,   cos,
           tan,   asin,       acos,        atan,      sinh,     cosh,        asinh, acosh, atanh,
           floor, ceil,       trunc,       round,     softplus, log_sigmoid, silu,  mish,  elu,
           selu,  leaky_relu, hardsigmoid, hardswish, gelu_tanh}) {
    expect_each(f, floats({kNan, -kNan}), {kNan, kNan});
  }
  expect_each(maximum, floats({kNan, 1, 2}), floats({1, kNan, 1}), {kNan, kNan, 2});
  expect_each(minimum, floats({kNan, 1, 2}), floats({1, kNan, 1}), {kNan, kNan, 1});
  expect_each([](In x) { return clip(x[0], x[1], x[2]); },
              {floats({kNan, 1, 1}), floats({0, kNan, 0}), floats({2, 2, kNan})},
              {kNan, kNan, kNan});
  expect_each(operator!=, floats({kNan, 1}), floats({kNan, 1}), {1, 0});
  expect_each(operator>=, floats({kNan, 1}), floats({1, 1}), {0, 1});
}

TEST_P(Edges, MaxAndMinKeepANanFromAnyPosition) {
  const auto extremes = in_mode([](const Tensor& x) {
    const Tensor columns = stack({x, x}, 1);
    return concat({stack({max(x), min(x)}), max(columns, 0), min(columns, 0)});
  });
  for (const int length : {2, 37, 10'000}) {
    for (const int position : {0, length / 2, length - 1}) {
      EXPECT_TRUE(near(extremes(where(arange(length) == position, kNan, 1.0)),
                       std::vector<double>(6, kNan)));
    }
  }
}

TEST_P(Edges, FunctionsSaturate) {
  expect_each(tanh, floats({100, -100, kInf, -kInf}), {1, -1, 1, -1});
  expect_each(sigmoid, floats({-200, 200, -kInf, kInf}), {0, 1, 0, 1}, 1e-37);
  expect_each(gelu, floats({-13.24, -1e30, -kInf, 20, kInf}), {0, 0, 0, 20, kInf}, 1e-37);
  expect_each(erf, floats({30, -kInf, 0}), {1, -1, 0});
  expect_each(exp, floats({1000, -1000, kInf, -kInf, 0}), {kInf, 0, kInf, 0, 1});
  expect_each(log, floats({0, -0.0, -1, kInf, -kInf, 1}), {-kInf, -kInf, kNan, kInf, kNan, 0});
  expect_each(softplus, floats({200, -200, kInf, -kInf}), {200, 0, kInf, 0}, 1e-37);
  expect_each(log_sigmoid, floats({-200, kInf}), {-200, 0});
  for (const auto f : {silu, mish, hardswish, gelu_tanh})
    expect_each(f, floats({-kInf, -1e30, 50, kInf}), {0, 0, 50, kInf});
  expect_each(expm1, floats({-kInf, -200, 0, 1000, kInf}), {-1, -1, 0, kInf, kInf});
  expect_each(log1p, floats({-2, -1, 0, kInf}), {kNan, -kInf, 0, kInf});
  expect_each(sin, floats({kInf, -kInf, 0}), {kNan, kNan, 0});
  expect_each(sinh, floats({-kInf, 1000, 0}), {-kInf, kInf, 0});
  expect_each(asinh, floats({-kInf, kInf, 0}), {-kInf, kInf, 0});
  expect_each(acosh, floats({-kInf, 0, 1, kInf}), {kNan, kNan, 0, kInf});
  expect_each(atanh, floats({-1, 1, 2}), {-kInf, kInf, kNan});
  expect_each(logaddexp, floats({-kInf, kInf, 1000, -kInf}), floats({-kInf, kInf, 0, kInf}),
              {-kInf, kInf, 1000, kInf});
  expect_each(hypot, floats({0x3p100, kInf}), floats({0x4p100, kNan}), {0x5p100, kInf});
  expect_each(pow, floats({-2, 0}), floats({3, 0}), {-8, 1});
  EXPECT_TRUE(near(run([](In x) { return exp(x[0]); }, {floats({200, -200})}), {kInf, 0}));
}

TEST_P(Edges, LongSumsDoNotStall) {
  const auto column_means = in_mode([](const Tensor& x) { return mean(x, 0); });
  EXPECT_TRUE(near(column_means(ones({20'000'000, 2})), {1, 1}));
  EXPECT_TRUE(near(column_means(full({3'000'000}, 1.1F)), {1.1F}, 1e-5));
}

TEST_P(Edges, LayerNormSurvivesALargeMean) {
  const Function norm = [](In x) { return layer_norm(x[0]); };
  const Tensor x = floats({40000, 40001, 40002, 40003});
  const Tensor expected = floats({-1.3416, -0.4472, 0.4472, 1.3416});
  EXPECT_TRUE(matches(run(norm, {x}), expected, 1e-4));
  EXPECT_TRUE(matches(run(norm, {lengthened(x)}), lengthened(expected), 1e-4));
}

TEST_P(Edges, SoftmaxAndLogsumexpTakeInfinities) {
  const Tensor rows = tensor<float>({-kInf, -kInf, -kInf, 1000, 1000, 1000, kInf, 0}, {4, 2});
  EXPECT_TRUE(near(run([](In x) { return softmax(x[0]); }, {rows}),
                   {kNan, kNan, 0, 1, 0.5, 0.5, kNan, kNan}));
  EXPECT_TRUE(near(run([](In x) { return logsumexp(x[0], 1); }, {rows}),
                   {-kInf, 1000, 1000 + std::numbers::ln2, kInf}, 1e-7));
  EXPECT_TRUE(near(run([](In x) { return logsumexp(x[0]); }, {zeros({0})}), {-kInf}));
}

TEST_P(Edges, AnEmptyTensorCostsNothingHoweverManyRowsItHas) {
  const Function rows = [](In x) { return topk(layer_norm(softmax(x[0])), 0).values; };
  const Shape shape = {std::int64_t{1} << 50, 0};
  EXPECT_EQ(run(rows, {zeros(shape)}).shape(), shape);
}

TEST_P(Edges, TheCallersFloatingPointModeIsLeftAlone) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  std::fesetround(FE_UPWARD);
  const Tensor third = run([](In x) { return 1 / x[0]; }, {scalar(3.0)});
  const volatile float tiny = 1e-40F;
  const volatile float one = 1;
  EXPECT_GT(tiny * one, 0);
  EXPECT_GT(one + tiny, 1);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(third.item<double>(), 1.0 / 3);
}

TEST_P(Edges, RoundingTakesHalvesToEvenAndLeavesTheHugeAlone) {
  const Tensor x = floats({-2.5, -0.5, 0.49999997, 1.5, 2.5, 8388609, -0x1p100, kInf});
  expect_each(round, x, {-2, 0, 0, 2, 2, 8388609, -0x1p100, kInf});
  expect_each(floor, x, {-3, -1, 0, 1, 2, 8388609, -0x1p100, kInf});
  expect_each(ceil, x, {-2, 0, 1, 2, 3, 8388609, -0x1p100, kInf});
  expect_each(trunc, x, {-2, 0, 0, 1, 2, 8388609, -0x1p100, kInf});
}

TEST_P(Edges, RoundingSeesEveryDigitOfADouble) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tensor x = tensor({0.5 + 0x1p-53, -3.5, 0x1p24 + 1.25, 0x1p51 + 1.5});
  expect_each(round, x, {1, -4, 0x1p24 + 1, 0x1p51 + 2});
  expect_each(floor, x, {0, -4, 0x1p24 + 1, 0x1p51 + 1});
  expect_each(ceil, x, {1, -3, 0x1p24 + 2, 0x1p51 + 2});
  expect_each(trunc, x, {0, -3, 0x1p24 + 1, 0x1p51 + 1});
}

TEST_P(Edges, FloorDivisionIsNumPys) {
  expect_each(floor_divide, floats({1, -1, -1, 1, kInf}), floats({0.1, 0, kInf, kInf, 2}),
              {9, -kInf, -1, 0, kNan});
  expect_each(floor_divide, ints({-7, 7, -6, 5, kLowest}), ints({2, -2, 2, 0, -1}),
              {-4, -4, -3, 0, kLowest});
}

TEST_P(Edges, WholePowersAndTheirLogarithmsAreExact) {
  expect_each(log2, floats({0, 0.125, 1, 0x1p127, kInf}), {-kInf, -3, 0, 127, kInf});
  expect_each(log10, floats({10, 1000, 1e10, -1}), {1, 3, 10, kNan});
  expect_each(pow, floats({0x1.8p-64}), floats({-2}), {0x1p128 / 2.25}, 1e-6);
  expect_each(exp2, floats({-3, 10}), {0.125, 1024});
  expect_each(pow, ints({3, 2, -1, 2, 0}), ints({19, 32, -3, -1, 0}), {1162261467, 0, -1, 0, 1});
}

TEST_P(Edges, TheSignOfEitherZeroIsPositiveZero) {
  expect_each([](const Tensor& x) { return 1 / sign(x); }, floats({-0.0, 0}), {kInf, kInf});
}

}  // namespace
}  // namespace reel
