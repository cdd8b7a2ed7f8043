#include <cmath>

#include "tests/support.h"

namespace reel {
namespace {

class GradientEdges : public BothModes {
 protected:
  // Checks an elementwise function at `x`, and at a long run of its elements.
  static void expect_each(const std::function<Tensor(const Tensor&)>& f, const Tensor& x,
                          const Tensor& expected) {
    for (const std::int64_t repeats : {1, 3001}) {
      const Shape shape = {repeats, x.size()};
      EXPECT_TRUE(
          matches(gradient(f, broadcast_to(x, shape)), broadcast_to(expected, shape), 1e-6));
    }
  }
};
RUN_IN_BOTH_MODES(GradientEdges);

TEST_P(GradientEdges, AnIncomingZeroStaysZero) {
  expect_each([](const Tensor& x) { return where(x > 0, sqrt(x), x); }, floats({-1, -4}),
              floats({1, 1}));
  expect_each([](const Tensor& x) { return where(x > 0, log(x) / x, 0); }, floats({0, -1}),
              floats({0, 0}));
  expect_each([](const Tensor& x) { return square(sqrt(x)); }, floats({0, 4}), floats({0, 1}));
}

TEST_P(GradientEdges, KinksHaveSlopeZero) {
  expect_each(abs, floats({0, -2}), floats({0, -1}));
  expect_each(hardsigmoid, floats({-3, 3}), floats({0, 0}));
  expect_each(relu, floats({0, 2, -2}), floats({0, 1, 0}));
  for (const auto f :
       std::initializer_list<Tensor (*)(const Tensor&)>{sign, floor, ceil, round, trunc}) {
    expect_each(f, floats({0, 2, -0.5}), floats({0, 0, 0}));
  }
  expect_each([](const Tensor& x) { return norm(x); }, floats({0, 0}), floats({0, 0}));
  expect_each([](const Tensor& x) { return stddev(x); }, floats({3, 3}), floats({0, 0}));
  expect_each([](const Tensor& x) { return norm(x, {.order = 3}); }, floats({0, 0}),
              floats({0, 0}));
  expect_each([](const Tensor& x) { return hypot(x, 0) + atan2(x, 0); }, floats({0}), floats({0}));
}

TEST_P(GradientEdges, SaturatedFunctionsHaveFiniteSlopes) {
  expect_each(tanh, floats({100, -kInf}), floats({0, 0}));
  expect_each(sigmoid, floats({-200, 200}), floats({0, 0}));
  expect_each(softplus, floats({-200, 0, 200, kInf}), floats({0, 0.5, 1, 1}));
  for (const auto f : {silu, mish, gelu_tanh, hardswish})
    expect_each(f, floats({-kInf, -1e30, -200, 200, 1e30, kInf}), floats({0, 0, 0, 1, 1, 1}));
  expect_each(asin, floats({-1, 1}), floats({kInf, kInf}));
  expect_each([](const Tensor& x) { return elu(x); }, floats({-200, 200}), floats({0, 1}));
  expect_each(asinh, floats({0, 1e30}), floats({1, 0}));
  expect_each(gelu, floats({-13.24, -kInf, 1e30, kInf, kNan}), floats({0, 0, 1, 1, kNan}));
}

TEST_P(GradientEdges, TiesShare) {
  EXPECT_TRUE(
      near(gradient([](const Tensor& x) { return max(x); }, floats({2, 2, 1})), {0.5, 0.5, 0}));
  EXPECT_TRUE(
      near(gradient([](const Tensor& x) { return min(x); }, floats({2, kNan, 1})), {0, 1, 0}));
  expect_each([](const Tensor& x) { return maximum(x, 2); }, floats({1, 2, 3}),
              floats({0, 0.5, 1}));
  expect_each([](const Tensor& x) { return minimum(2, x); }, floats({1, 2, 3}),
              floats({1, 0.5, 0}));
}

TEST_P(GradientEdges, ProductsTakeZeros) {
  EXPECT_TRUE(near(gradient([](const Tensor& x) { return prod(x); }, floats({4, 0})), {0, 4}));
  EXPECT_TRUE(
      near(gradient([](const Tensor& x) { return cumprod(x); }, floats({2, 0, 3})), {1, 8, 0}));
  const Tensor is_zero = arange(3001) == 7;
  EXPECT_TRUE(matches(gradient([](const Tensor& x) { return prod(x); }, where(is_zero, 0.0, 1)),
                      cast(is_zero, DType::kF32)));
}

TEST_P(GradientEdges, PowIsFiniteAtZero) {
  expect_each([](const Tensor& b) { return pow(floats({0, 2}), b); }, floats({1, 1}),
              floats({0, 1.3862944}));
  expect_each([](const Tensor& a) { return pow(a, floats({0, 2})); }, floats({0, 0}),
              floats({0, 0}));
}

TEST_P(GradientEdges, LogsumexpOfNothingButMinusInfinityIsFlat) {
  EXPECT_TRUE(
      near(gradient([](const Tensor& x) { return logsumexp(x); }, floats({-kInf, -kInf})), {0, 0}));
}

TEST_P(GradientEdges, BroadcastingAgainstAnEmptyTensorGivesZero) {
  EXPECT_TRUE(
      matches(gradient([](const Tensor& x) { return zeros({0}) * x; }, ones({1})), floats({0})));
}

TEST_P(GradientEdges, ARepeatedIndexAccumulates) {
  const auto twice = [](const Tensor& x) { return take(x, ints({0, 0})) * floats({0.2, 0.3}); };
  EXPECT_TRUE(near(gradient(twice, ones({2})), {0.5, 0}, 1e-7));
}

TEST_P(GradientEdges, ACastPassesTheGradientBackInTheFirstDType) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const auto widened = [](const Tensor& x) { return square(cast(x, DType::kF64)); };
  EXPECT_TRUE(matches(gradient(widened, floats({3})), floats({6})));
}

TEST_P(GradientEdges, AZeroFirstDerivativeKeepsItsSecond) {
  const auto second = [](Tensor (*f)(const Tensor&)) {
    return in_mode(grad(grad(f)))(scalar(0.0F));
  };
  EXPECT_TRUE(near(second([](const Tensor& x) { return square(exp(x) - 1); }), {2}));
  EXPECT_TRUE(near(second([](const Tensor& x) { return square(sin(x)); }), {2}));
  EXPECT_TRUE(near(second(softplus), {0.25}));
}

TEST_P(GradientEdges, BackwardReachesVariablesThroughGrad) {
  const Variable w(scalar(3.0F));
  const auto slope = grad([&](const Tensor& x) { return w * w * x * x; });
  EXPECT_TRUE(
      near(in_mode([&](const Tensor& x) { return backward(slope(x))[w]; })(scalar(5.0F)), {60}));
}

TEST_P(GradientEdges, TheGradientUsesTheValueThatForwardSaw) {
  const Variable w(scalar(3.0F));
  const auto f = in_mode([&] {
    const Tensor loss = w * w;
    w.assign(scalar(100.0F));
    return backward(loss)[w];
  });
  EXPECT_TRUE(near(f(), {6}));
  EXPECT_TRUE(near(f(), {200}));
}

TEST_P(GradientEdges, ALossThatReachesNoVariableIsAnError) {
  const Variable w(ones({2}));
  const Variable frozen(ones({2}), {.trainable = false});
  const auto backward_of = [](const std::function<Tensor()>& loss) {
    in_mode([&] { backward(loss()); })();
  };
  EXPECT_ERROR(backward_of([&] { return 2 * w; }), kShape, "backward", "[2]");
  EXPECT_ERROR(backward_of([&] { return sum(frozen); }), kGradient, "no trainable Variable");
  EXPECT_ERROR(backward_of([&] { return sum(w.value()); }), kGradient, "backward");
  EXPECT_ERROR(backward_of([&] { return sum(stop_gradient(w)); }), kGradient, "backward");
  EXPECT_ERROR(backward_of([&] { return sum(backward(sum(w * w))[w]); }), kGradient, "backward");
  const NoGrad no_grad;
  EXPECT_ERROR(backward_of([&] { return sum(w); }), kGradient, "NoGrad");
}

TEST_P(GradientEdges, CustomVjpReplacesTheDerivative) {
  const auto product = custom_vjp([](const Tensor& a, const Tensor& b) { return a * b; },
                                  [](const Tensor& /*a*/, const Tensor& b, const Tensor& y,
                                     const Tensor& dy) { return std::tuple(10 * dy * b, dy * y); });
  const Variable a(scalar(2.0F));
  const Variable b(scalar(3.0F));
  const auto [loss, g] = in_mode([&] {
    const Tensor y = 2 * product(a, b);
    return std::pair(y, backward(y));
  })();
  EXPECT_TRUE(near(stack({loss, g[a], g[b]}), {12, 60, 12}));
}

TEST(CustomVjp, ChecksWhatItIsGiven) {
  const Variable w(ones({2}));
  const auto identity = [](const Tensor& x) { return x; };
  const auto too_small =
      custom_vjp(identity, [](const Tensor&, const Tensor&, const Tensor& dy) { return sum(dy); });
  EXPECT_ERROR(backward(sum(too_small(w))), kShape, "custom_vjp", "f32[2]", "f32[]");
  const auto too_many = custom_vjp(
      identity, [](const Tensor&, const Tensor&, const Tensor& dy) { return std::pair(dy, dy); });
  EXPECT_ERROR(backward(sum(too_many(w))), kInvalidArgument, "2 derivatives for 1");
  const auto nothing = [](const Tensor&, const Tensor&, const Tensor&) { return Tensor(); };
  EXPECT_TRUE(near(backward(sum(custom_vjp(identity, nothing)(w))) [w], { 0, 0 }));
  EXPECT_ERROR(custom_vjp([&](const Tensor& x) { return x * w; }, nothing)(ones({2})), kGradient,
               "argument");
}

TEST(Backward, GivesZerosForWhatTheLossDoesNotUse) {
  const Variable used(ones({2}));
  const Variable unused(ones({3}));
  const Gradients g = backward(sum(used));
  EXPECT_FALSE(g.contains(unused));
  EXPECT_TRUE(matches(g[unused], zeros({3})));
}

TEST(Backward, CanBeLimitedToSomeVariables) {
  const Variable a(scalar(2.0F));
  const Variable b(scalar(3.0F));
  const Gradients g = backward(a * b, {b});
  EXPECT_EQ(g.size(), 1);
  EXPECT_TRUE(near(g[b], {2}));
  EXPECT_ERROR(backward(2 * a, {b}), kGradient, "backward");
}

TEST(Backward, WalksAndFreesAMillionOpsWithoutRecursion) {
  const Variable w(zeros({}, widest_real()));
  const Tensor step = w;
  Tensor total = w;
  for (int i = 1; i < 1'000'000; ++i) total += step;
  EXPECT_EQ(values(backward(total)[w])[0], 1'000'000);
}

TEST(Gradients, AddScaleAndClip) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Variable a(zeros({1}));
  const Variable b(zeros({1}, DType::kF64));
  Gradients first;
  first.set(a, floats({1}));
  Gradients second;
  second.set(a, floats({2}));
  second.set(b, tensor<double>({4}));
  Gradients total = first;
  total += second;
  EXPECT_TRUE(near(global_norm(total), {5}));
  EXPECT_TRUE(near((2 * total)[a], {6}));
  EXPECT_TRUE(near((total / scalar(2.0F)) [b], { 2 }));
  EXPECT_TRUE(near(clip_by_norm(total, 1)[b], {0.8}, 1e-15));
  EXPECT_TRUE(near(clip_by_norm(total, 9)[b], {4}));
  EXPECT_TRUE(near(clip_by_norm(0 * total, 0)[b], {0}));
  EXPECT_ERROR(first.set(a, zeros({2})), kShape, "f32[1]", "f32[2]");
}

}  // namespace
}  // namespace reel
