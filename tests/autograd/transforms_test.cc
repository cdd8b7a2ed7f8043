// Expected values are worked out by hand.

#include <cmath>

#include "tests/support.h"

namespace reel {
namespace {

Tensor cubes(const Tensor& x) { return sum(x * x * x); }

class Transforms : public BothModes {};
RUN_IN_BOTH_MODES(Transforms);

TEST(Grad, TakesOverloadedFunctionsByName) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  EXPECT_TRUE(near(grad(sum)(zeros({2})), {1, 1}));
  EXPECT_TRUE(near(grad(tanh)(scalar(0.5)), {1 - std::pow(std::tanh(0.5), 2)}, 1e-15));
}

TEST_P(Transforms, GradTakesTuplesAndPassesOnFurtherArguments) {
  const auto f = [](const Tensor& a, const Tensor& b) { return sum(a * a * b); };
  const auto [value, by_a, by_b] = in_mode([&](const Tensor& a, const Tensor& b) {
    const auto [y, first] = value_and_grad(f)(a, b);
    return std::tuple(y, first, std::get<1>(grad(f)(std::tuple(a, b))));
  })(floats({1, 2}), floats({3, 4}));
  EXPECT_TRUE(near(value, {19}));
  EXPECT_TRUE(near(by_a, {6, 16}));
  EXPECT_TRUE(near(by_b, {1, 4}));
}

TEST_P(Transforms, VjpAndJvpTakeSeveralArgumentsAndResults) {
  const auto f = [](const Tensor& a, const Tensor& b) { return std::pair(a * b, a > b); };
  const auto all = in_mode([&](const Tensor& a, const Tensor& b) {
    const auto [y, pull_back] = vjp(f, a, b);
    const auto [da, db] = pull_back({10 * ones_like(a), y.second});
    const Tensor tangent = jvp(f, std::pair(a, b), {ones_like(a), 2 * ones_like(a)}).second.first;
    return stack({y.first, da, db, tangent});
  });
  EXPECT_TRUE(near(all(scalar(2.0F), scalar(3.0F)), {6, 30, 20, 7}));
}

TEST_P(Transforms, JacobiansHaveTheResultsAxesFirst) {
  const Tensor x = floats({1, 2});
  const auto tall = [](const Tensor& t) { return stack({t[0] * t[1], square(t[1]), t[0]}); };
  EXPECT_TRUE(matches(in_mode([&](const Tensor& t) { return jacobian(tall)(t); })(x),
                      tensor<float>({{2, 1}, {0, 4}, {1, 0}})));
  const auto wide = [](const Tensor& t) { return prod(t, 0, /*keepdims=*/true); };
  EXPECT_TRUE(matches(in_mode([&](const Tensor& t) { return jacobian(wide)(t); })(x),
                      tensor<float>({{2, 1}})));
  EXPECT_EQ(jacobian(sin)(zeros({0, 2})).shape(), (Shape{0, 2, 0, 2}));
}

TEST_P(Transforms, HessiansAndTheirProducts) {
  const auto f = [](const Tensor& x) { return cubes(x) + prod(x); };
  const auto [whole, times, third] = in_mode([&](const Tensor& x) {
    return std::tuple(hessian(f)(x), hvp(f, x, floats({1, -1})), jacobian(hessian(f))(x));
  })(floats({1, 2}));
  EXPECT_TRUE(matches(whole, tensor<float>({{6, 1}, {1, 12}})));
  EXPECT_TRUE(near(times, {5, -11}));
  EXPECT_TRUE(near(third, {6, 0, 0, 0, 0, 0, 0, 6}));
}

TEST_P(Transforms, AnInnerDerivativeIsNotConfusedWithAnOuterOne) {
  // The derivative of x * (d/dy (x + y) at y = x) is 1, and that of x * (d/dy xy) is 2x.
  const auto f = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x + y; })(x);
  };
  const auto g = [](const Tensor& x) {
    return x * jvp([&](const Tensor& y) { return x * y; }, x, ones_like(x)).second;
  };
  const auto slopes = in_mode([&](const Tensor& x) {
    return stack(
        {grad(f)(x), jvp(f, x, ones_like(x)).second, grad(g)(x), jvp(g, x, ones_like(x)).second});
  });
  EXPECT_TRUE(near(slopes(scalar(3.0F)), {1, 1, 6, 6}));
}

TEST_P(Transforms, BackwardPassesThroughEachToCapturedVariables) {
  const Variable w(scalar(3.0F));
  const auto f = [&](const Tensor& x) { return square(w) * cubes(x); };
  const auto gradients = in_mode([&](const Tensor& x) {
    std::vector<Tensor> all = {value_and_grad(f)(x).first, jvp(f, x, x).second, hvp(f, x, x),
                               hessian(f)(x), vmap(grad(f))(x)};
    for (Tensor& y : all) y = backward(sum(y))[w];
    return stack(all);
  });
  EXPECT_TRUE(near(gradients(floats({2})), {48, 144, 144, 72, 72}));
}

TEST(Derivatives, ComposeWithCompileWithoutALambda) {
  const Tensor x = tensor<float>({{1, 2}, {3, 4}});
  EXPECT_TRUE(matches(compile(vmap(grad(cubes)))(x), 3 * x * x));
  EXPECT_TRUE(matches(vmap(grad(compile(cubes)))(x), 3 * x * x));
  EXPECT_TRUE(matches(vmap(compile(grad(cubes)))(x), 3 * x * x));
  EXPECT_TRUE(near(compile(vmap(hessian(cubes)))(x), {6, 0, 0, 12, 18, 0, 0, 24}));
  EXPECT_TRUE(near(
      compile(grad([](const auto& a, const auto& b) { return dot(a, b); }))(x[0], x[1]), {3, 4}));
}

TEST(Derivatives, WorkUnderNoGradAndLeaveNoHistory) {
  const Variable w(scalar(3.0F));
  const NoGrad no_grad;
  const Tensor second = grad(grad([&](const Tensor& x) { return w * cubes(x); }))(scalar(2.0F));
  EXPECT_TRUE(near(second, {36}));
  EXPECT_ERROR(backward(second), kGradient, "backward");
}

TEST(Derivatives, ThatWouldBeWrongAreRefused) {
  const Variable w(scalar(2.0F));
  EXPECT_ERROR(grad([&](const Tensor& x) { return backward(w * x)[w]; })(ones({})), kGradient,
               "backward", "grad()");
  const auto normalized =
      custom_vjp([](const Tensor& x) { return x; },
                 [](const Tensor&, const Tensor&, const Tensor& dy) { return dy / norm(dy); });
  EXPECT_TRUE(near(vjp(normalized, ones({2})).second(floats({0, 4})), {0, 1}));
  EXPECT_ERROR(jvp(normalized, ones({2}), ones({2})), kGradient, "custom_vjp", "not linear");
}

using Rule = std::function<Tensor(const Tensor& x, const Tensor& dy)>;

// The derivative along ones, by forward mode, of the identity with `rule` for its backward pass.
Tensor forward_through(const Rule& rule, bool is_compiled) {
  const auto f =
      custom_vjp([](const Tensor& x) { return x; },
                 [&](const Tensor& x, const Tensor&, const Tensor& dy) { return rule(x, dy); });
  const auto slope = [&](const Tensor& x) { return jvp(f, x, ones_like(x)).second; };
  const Tensor x = tensor<float>({{1, 2}, {3, 4}});
  return is_compiled ? compile(slope)(x) : slope(x);
}

TEST(Derivatives, ForwardModeRefusesEveryKindOfRuleThatIsNotLinear) {
  const std::vector<Rule> rules = {
      [](const Tensor&, const Tensor& dy) { return softmax(dy); },
      [](const Tensor&, const Tensor& dy) { return matmul(dy, dy); },
      [](const Tensor&, const Tensor& dy) { return sort(dy); },
      [](const Tensor&, const Tensor& dy) { return where(dy > 0, dy, 0); },
      [](const Tensor&, const Tensor& dy) { return dy * stop_gradient(dy); },
      [](const Tensor&, const Tensor& dy) { return dy + stop_gradient(dy); },
      [](const Tensor& x, const Tensor& dy) { return 2 * (dy + x); },
      [](const Tensor&, const Tensor& dy) { return dy - 1; }};
  for (const bool is_compiled : {false, true}) {
    for (const Rule& rule : rules)
      EXPECT_ERROR(forward_through(rule, is_compiled), kGradient, "custom_vjp", "not linear");
    const Rule linear = [](const Tensor& x, const Tensor& dy) {
      return where(x > 1, matmul(dy, transpose(x)), 0) + zeros_like(x);
    };
    EXPECT_TRUE(near(forward_through(linear, is_compiled), {3, 4, 4, 6}));
  }
}

// Each of these would take minutes, or more memory than there is, if it were quadratic.
TEST(Derivatives, CostWhatTheFunctionDoes) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const auto over_rows = [](const Tensor& x) {
    Tensor total = zeros({64});
    for (const Tensor& row : unstack(x)) total += row;
    return sum(total);
  };
  EXPECT_TRUE(matches(grad(over_rows)(zeros({50'000, 64})), ones({50'000, 64})));

  const Variable w(scalar(0.0));
  Tensor p = w;
  const auto slope = grad([](const Tensor& q, const Tensor& other) { return q + other; });
  for (int i = 0; i < 50'000; ++i) p += slope(w, p);
  EXPECT_TRUE(near(p, {50'000}));

  const auto tall = [](const Tensor& x) { return cast(tile(x, {1 << 20}), DType::kF64); };
  EXPECT_TRUE(matches(sum(jacobian(tall)(ones({2})), 0), full({2}, 0x1p20)));
}

TEST(Derivatives, NameWhatIsWrong) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tensor x = ones({2});
  EXPECT_ERROR(grad(exp)(x), kShape, "grad", "[2]");
  EXPECT_ERROR(grad(sum)(ints({1})), kDTypeMismatch, "grad", "i32");
  EXPECT_ERROR(jvp(exp, x, ones({3})), kShape, "jvp", "f32[3]", "f32[2]");
  EXPECT_ERROR(vjp(exp, x).second(ones({2}, DType::kF64)), kDTypeMismatch, "vjp", "f64[2]");
  EXPECT_ERROR(jacobian(exp)(make_complex(x, x)), kDTypeMismatch, "jacobian", "complex64");
}

TEST_P(Transforms, VmapTakesAxesAndSharedArguments) {
  const auto f = [](const Tensor& row, const Tensor& shared) {
    return std::pair(row * shared, shared);
  };
  const auto [products, repeats] = in_mode([&](const Tensor& a, const Tensor& b) {
    return vmap(f, {.in_axes = {1, std::nullopt}, .out_axis = -1})(a, b);
  })(tensor<float>({{1, 2, 3}, {4, 5, 6}}), floats({10, 100}));
  EXPECT_TRUE(matches(products, tensor<float>({{10, 20, 30}, {400, 500, 600}})));
  EXPECT_TRUE(matches(repeats, tensor<float>({{10, 10, 10}, {100, 100, 100}})));
}

TEST_P(Transforms, VmapNestsAndSeesOuterExamples) {
  const auto table = in_mode([](const Tensor& as, const Tensor& bs) {
    return vmap([&](const Tensor& a) {
      return vmap(grad([&](const Tensor& b) { return a * b * b; }))(bs);
    })(as);
  });
  EXPECT_TRUE(matches(table(floats({1, 2}), floats({1, 10, 100})),
                      tensor<float>({{2, 20, 200}, {4, 40, 400}})));
}

TEST_P(Transforms, VmapGivesPerSampleGradientsOfAModule) {
  const nn::Sequential model{nn::Linear(3, 4), nn::LayerNorm(4), nn::Gelu(), nn::Linear(4, 2)};
  const std::vector<Variable> weights = model.parameters();
  const auto of_one = [&](const Tensor& x) {
    const Gradients g = backward(sum(square(model(x))));
    return std::pair(g[weights.front()], g[weights.back()]);
  };
  const Tensor xs = randn({5, 3});
  const auto [first, last] = in_mode([&](const Tensor& batch) { return vmap(of_one)(batch); })(xs);
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(matches(first[i], of_one(xs[i]).first, 1e-5));
    EXPECT_TRUE(matches(last[i], of_one(xs[i]).second, 1e-5));
  }
}

TEST_P(Transforms, EachExampleGetsItsOwnDraws) {
  const auto noise = in_mode(
      [](const Tensor& xs) { return vmap([](const Tensor& x) { return x + rand({3}); })(xs); });
  manual_seed(1);
  EXPECT_TRUE(matches(noise(zeros({4, 3})), rand({4, 3}, Generator(1))));
}

TEST(Vmap, CallsTheFunctionOnceAndEachOpOnce) {
  int calls = 0;
  const auto f = [&](const Tensor& x) { return ++calls, tanh(matmul(x, x)); };
  const auto saved_size = [&](std::int64_t examples) {
    Tape tape;
    const Tensor xs = ones({examples, 2, 2});
    save_graph(tape.to_graph({xs}, {vmap(f)(xs)}), temp_path("graph.json"));
    return read_text(temp_path("graph.json")).size();
  };
  EXPECT_EQ(saved_size(100), saved_size(900));
  EXPECT_EQ(calls, 2);
}

TEST(Vmap, NamesWhatIsWrong) {
  const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
  EXPECT_ERROR(vmap(add)(ones({2}), ones({3})), kShape, "vmap", "3 examples", "2");
  EXPECT_ERROR(vmap(add)(ones({4, 2}), ones({4, 3})), kNotBroadcastable, "add", "[2]", "[3]");
  EXPECT_ERROR(vmap(add, {.in_axes = {0}})(ones({2}), ones({2})), kInvalidArgument, "in_axes");
  EXPECT_ERROR(vmap(exp)(ones({})), kShape, "vmap", "axis 0");
  EXPECT_ERROR(vmap([](const Tensor& x) { return scalar(x.item<float>()); })(ones({2})), kTrace,
               "item", "vmap");

  const Variable w(zeros({}));
  EXPECT_ERROR(vmap([&](const Tensor& x) { return w.assign(x), x; })(ones({2})), kTrace, "vmap");
  Tensor escaped;
  vmap([&](const Tensor& x) { return escaped = x; })(ones({2}));
  EXPECT_ERROR(escaped + 1, kTrace, "outside");
}

TEST_P(Transforms, CustomVjpHoldsUnderEveryTransform) {
  // Its derivative is that of a * a * b, which it does not compute.
  const auto f = custom_vjp([](const Tensor& a, const Tensor& b) { return a + b; },
                            [](const Tensor& a, const Tensor& b, const Tensor&, const Tensor& dy) {
                              return std::pair(2 * a * b * dy, a * a * dy);
                            });
  const auto all = in_mode([&](const Tensor& as, const Tensor& b) {
    const auto mapped = [&](const Tensor& x, const Tensor& y) {
      return sum(vmap(f, {.in_axes = {0, std::nullopt}})(x, y));
    };
    const auto [outside, shared] = grad(mapped)(std::pair(as, b));
    const auto of_a = [&](const Tensor& a) { return f(a, b); };
    return concat({outside, vmap(grad(of_a))(as),
                   stack({shared, jvp(of_a, as[1], b).second, grad(grad(of_a))(b)})});
  });
  EXPECT_TRUE(near(all(floats({1, 2}), scalar(5.0F)), {10, 20, 10, 20, 5, 100, 10}));
}

TEST(CheckGradients, FindsAWrongFirstOrSecondDerivative) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const auto cube_with = [](Tensor (*slope)(const Tensor&)) {
    return custom_vjp(
        [](const Tensor& x) { return x * x * x; },
        [=](const Tensor& x, const Tensor&, const Tensor& dy) { return dy * slope(x); });
  };
  const auto right = cube_with([](const Tensor& x) { return 3 * x * x; });
  const auto wrong = cube_with([](const Tensor& x) { return 3.001 * x * x; });
  const auto frozen = cube_with([](const Tensor& x) { return 3 * x * stop_gradient(x); });
  const Tensor x = tensor<double>({0.5, -2, 1});
  EXPECT_NO_THROW(check_gradients(right, x, {.order = 3}));
  EXPECT_NO_THROW(check_gradients(right, cast(x, DType::kF32)));
  EXPECT_NO_THROW(check_gradients(frozen, x, {.order = 1}));
  EXPECT_ERROR(check_gradients(wrong, x), kGradient, "check_gradients", "mode on the function");
  EXPECT_ERROR(check_gradients(frozen, x), kGradient, "derivative of the function");
  EXPECT_NO_THROW(check_gradients([](const Tensor& t) { return t * rand({3}, DType::kF64); }, x));
}

TEST(Vmap, ACustomBackwardMayCallACompiledFunction) {
  const auto product = compile([](const Tensor& a, const Tensor& b) { return a * b; });
  const auto f =
      custom_vjp([](const Tensor& x) { return x; },
                 [&](const Tensor& x, const Tensor&, const Tensor& dy) { return product(x, dy); });
  const Variable w(floats({2, 3}));
  EXPECT_TRUE(near(backward(sum(vmap(f)(w))) [w], { 2, 3 }));
}

}  // namespace
}  // namespace reel
