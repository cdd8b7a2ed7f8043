// Loops and branches. Expected values come from arithmetic, or from C++'s own loops and branches.

#include <cmath>
#include <set>

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;
using Unary = std::function<Tensor(In)>;

// Two ways to one result agree to this in f64. A device that lacks it computes in f32.
double or_single(double tolerance) { return device_has(DType::kF64) ? tolerance : 2e-5; }

Tensor doubles(std::initializer_list<double> list) {
  return cast(tensor(list).to(Device::cpu()), widest_real()).to(default_device());
}

class Control : public BothModes {
 protected:
  static Tensor run(const Unary& f, In x) { return in_mode(f)(x); }

  // `f` must give what `plain` does, under each transform and under pairs of them.
  static void expect_same_under_transforms(const Unary& f, const Unary& plain, In xs) {
    const Tensor x = xs[0];
    const auto for_each_row = [&](const Unary& g) {
      std::vector<Tensor> results = unstack(xs);
      for (Tensor& row : results) row = g(row);
      return stack(results);
    };
    const auto along_ones = [](const Unary& g) -> Unary {
      return [g](In at) { return jvp(g, at, ones_like(at)).second; };
    };
    const auto check = [&](const char* name, const Unary& g, In at, In expected) {
      EXPECT_TRUE(matches(run(g, at), expected, or_single(1e-10))) << name;
    };
    check("value", f, x, plain(x));
    check("grad", grad(f), x, grad(plain)(x));
    check("jvp", along_ones(f), x, along_ones(plain)(x));
    check("hessian", hessian(f), x, hessian(plain)(x));
    check("grad of jvp", grad(along_ones(f)), x, grad(along_ones(plain))(x));
    check("grad of grad", grad([&](In at) { return sum(grad(f)(at)); }), x,
          sum(hessian(plain)(x), 0));
    check("vmap", vmap(f), xs, for_each_row(plain));
    check("vmap of vmap", vmap(vmap(f)), stack({xs, flip(xs, 0)}),
          stack({for_each_row(plain), flip(for_each_row(plain), 0)}));
    check("vmap of grad", vmap(grad(f)), xs, for_each_row(grad(plain)));
    check("vmap of jvp", vmap(along_ones(f)), xs, for_each_row(along_ones(plain)));
    check("grad of vmap", grad([&](In all) { return sum(vmap(f)(all)); }), xs,
          for_each_row(grad(plain)));
    check("grad of checkpoint", grad(checkpoint(f)), x, grad(plain)(x));
  }

  static Tensor examples() { return reshape(doubles({0.3, 0.5, -1.1, 0.2, 2.5, 0.7}), {3, 2}); }
};
RUN_IN_BOTH_MODES(Control);

TEST_P(Control, ScanCarriesAndStacksInEitherDirection) {
  const auto sums = [](bool reverse) {
    return [=](In xs) {
      const auto turn = [](In total, In x) { return std::pair(total + x, 10 * total); };
      const auto [last, ys] = scan(turn, scalar(0.0F), xs, {.reverse = reverse});
      return concat({expand_dims(last, 0), ys});
    };
  };
  EXPECT_TRUE(near(run(sums(false), floats({1, 2, 3})), {6, 0, 10, 30}));
  EXPECT_TRUE(near(run(sums(true), floats({1, 2, 3})), {6, 50, 30, 0}));
}

TEST_P(Control, CarriesMaySwapAndBeAnyStructure) {
  const auto fibonacci = [](In first) {
    const auto turn = [](In a, In b) { return std::pair(b, a + b); };
    return repeat_n(9, turn, std::pair(first, first)).first;
  };
  EXPECT_TRUE(near(run(fibonacci, ints({1, 2})), {55, 110}));
  const auto rotate = [](In x) {
    const auto turn = [](const std::vector<Tensor>& list) {
      return std::vector{list[1], list[2], list[0]};
    };
    return stack(repeat_n(4, turn, unstack(x)));
  };
  EXPECT_TRUE(near(run(rotate, floats({1, 2, 3})), {2, 3, 1}));
  const auto doubling = [](In x) {
    return repeat_n(3, [](In y) { return std::pair(2 * y, y > 1); }, x).second;
  };
  EXPECT_TRUE(near(run(doubling, floats({1})), {0, 1, 1}));
}

TEST_P(Control, NoTurnsGiveTheFirstCarryAndEmptyResults) {
  const auto f = in_mode([](In first, In xs) {
    return scan([](In carry, In x) { return std::pair(carry * x, carry + x); }, first, xs);
  });
  const auto [last, ys] = f(floats({1, 2}), zeros({0, 2}));
  EXPECT_TRUE(near(last, {1, 2}));
  EXPECT_EQ(ys.shape(), (Shape{0, 2}));
  EXPECT_TRUE(near(gradient([](In x) { return repeat_n(0, exp, x); }, floats({5})), {1}));
  const auto never = [](In x) {
    return while_loop([](In y) { return y < 0; }, exp, x, {.max_turns = 0});
  };
  EXPECT_TRUE(near(gradient(never, floats({5})), {1}));
}

TEST_P(Control, AScanIsItsLoopUnderEveryTransform) {
  const Tensor steps = reshape(doubles({1, -2, 0.5, 3, -1, 0.25}), {3, 2});
  const auto turn = [](In x, In h, In step) { return tanh(h * x + step) + flip(h) / 2; };
  const auto f = [&](In x) {
    const auto with_y = [&](In h, In step) { return std::pair(turn(x, h, step), h * step); };
    const auto [last, ys] = scan(with_y, sin(x), steps * x);
    return sum(last) * sum(ys);
  };
  const auto plain = [&](In x) {
    Tensor h = sin(x);
    Tensor total = zeros({}, x.dtype());
    for (In step : unstack(steps * x)) {
      total = total + sum(h * step);
      h = turn(x, h, step);
    }
    return sum(h) * total;
  };
  expect_same_under_transforms(f, plain, examples());
}

// The examples take different branches, and the other branch would give each of them NaN.
TEST_P(Control, ABranchIsItsIfUnderEveryTransform) {
  const auto rising = [](In x) { return sum(sqrt(x[0]) * x); };
  const auto falling = [](In x) { return log(-x[0]) * x[1] * x[1]; };
  expect_same_under_transforms(
      [&](In x) { return cond(x[0] > 0, rising, falling, x); },
      [&](In x) { return (x[0] > 0).item<bool>() ? rising(x) : falling(x); }, examples());
}

// The examples take from no turns to several, and one turn more would give each of them NaN.
TEST_P(Control, AWhileLoopIsItsWhileUnderEveryTransform) {
  const auto goes_on = [](In y) { return sum(y * y) < 4; };
  const auto turn = [](In x, In y) { return 1.5 * y + x * sqrt(4 - sum(y * y)) / 8; };
  const auto f = [&](In x) {
    return prod(while_loop(goes_on, [&](In y) { return turn(x, y); }, x, {.max_turns = 6}));
  };
  const auto plain = [&](In x) {
    Tensor y = x;
    while (goes_on(y).item<bool>()) y = turn(x, y);
    return prod(y);
  };
  expect_same_under_transforms(f, plain, examples());
}

TEST_P(Control, TheyNestUnderEveryTransform) {
  const auto too_long = [](In y) { return sum(abs(y)) > 1; };
  const auto halve = [](In y) { return y * (0.5 + sin(y) / 10); };
  const auto f = [&](In x) {
    const auto shrink = [&](In y) { return while_loop(too_long, halve, y, {.max_turns = 5}); };
    const auto stir = [&](In y) { return repeat_n(2, [&](In z) { return sin(z + x); }, y); };
    return prod(repeat_n(3, [&](In y) { return 2 * cond(y[0] > 0, shrink, stir, y); }, x));
  };
  const auto plain = [&](In x) {
    Tensor y = x;
    for (int i = 0; i < 3; ++i) {
      const bool shrinks = (y[0] > 0).item<bool>();
      while (shrinks && too_long(y).item<bool>()) y = halve(y);
      y = 2 * (shrinks ? y : sin(sin(y + x) + x));
    }
    return prod(y);
  };
  expect_same_under_transforms(f, plain, examples());
}

TEST_P(Control, TransformsRunInsideABody) {
  const auto descend = [](In x, In y) {
    return y - vmap(grad([&](In each) { return square(each - sum(x)) * each; }))(y) / 10;
  };
  expect_same_under_transforms(
      [&](In x) { return sum(repeat_n(2, [&](In y) { return descend(x, y); }, x)); },
      [&](In x) { return sum(descend(x, descend(x, x))); }, examples());
}

TEST_P(Control, TheGradientReachesACapturedVariable) {
  const Variable w(scalar(3.0F));
  const auto slope = [&](In x) {
    const auto turn = [&](In y) {
      return cond(y < 5, [&] { return y * w; }, [&] { return y + w; });
    };
    return backward(repeat_n(3, turn, x))[w];
  };
  // The result is x * w * w + w.
  EXPECT_TRUE(near(run(slope, scalar(1.0F)), {7}));
}

TEST_P(Control, TheLastAssignmentStands) {
  const Variable total(scalar(0.0F), {.trainable = false});
  const Variable odd(scalar(0), {.trainable = false});
  const auto f = in_mode([&](In xs) {
    const auto turn = [&](In seen, In x) {
      total.assign(total + x);
      cond(x % 2 == 1, [&] { odd.assign(odd + 1); }, [] {});
      return std::pair(seen, total.value());
    };
    const Tensor totals = scan(turn, scalar(0), xs).second;
    return totals + total;
  });
  EXPECT_TRUE(near(f(floats({1, 2, 3})), {7, 9, 12}));
  EXPECT_TRUE(near(f(floats({4, 5, 6})), {31, 36, 42}));
  EXPECT_TRUE(near(total, {21}));
  EXPECT_TRUE(near(odd, {3}));
}

TEST_P(Control, ABodyCanTrain) {
  const Variable w(scalar(0.0F));
  const optim::SGD optimizer({w}, {.learning_rate = 0.25});
  const auto train = [&](In targets) {
    const auto step = [&](In unused, In target) {
      const Tensor loss = square(w - target);
      optimizer.step(backward(loss));
      return std::pair(unused, stop_gradient(loss));
    };
    return scan(step, scalar(0), targets).second;
  };
  EXPECT_TRUE(near(run(train, floats({8, 8, 2})), {64, 16, 16}));
  EXPECT_TRUE(near(w, {4}));
}

TEST_P(Control, EachTurnExampleAndCallHasNewDraws) {
  const auto draws = [](In x) {
    const auto inner = [](In y) { return std::pair(y, rand({2}, widest_real())); };
    const auto outer = [&](In y) { return std::pair(y, repeat_n(5, inner, y).second); };
    return concat({flatten(repeat_n(4, outer, x).second), rand({3}, widest_real())});
  };
  const auto three_calls = [&](const Unary& f) {
    manual_seed(3);
    const Tensor first = f(zeros({2}));
    return concat({first, f(zeros({2}))});
  };
  const Tensor found = three_calls(in_mode(Unary(vmap(draws))));
  const std::vector<double> all = values(found);
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 2 * 2 * 43);
  EXPECT_TRUE(near(mean(found), {0.5}, 0.08));
  EXPECT_TRUE(matches(found, three_calls(vmap(draws))));
}

TEST_P(Control, TheGradientSeesTheDrawsOfTheTurns) {
  const auto f = [](In x) {
    const auto noisy = [](In y) { return repeat_n(3, [](In z) { return z * rand({4}); }, y); };
    const auto [result, pull_back] = vjp(noisy, x);
    return result - pull_back(x);
  };
  EXPECT_TRUE(near(run(f, ones({4})), {0, 0, 0, 0}, 1e-7));
}

TEST_P(Control, ABadIndexInTheOtherBranchHasNoEffect) {
  const Tensor table = floats({10, 20});
  const auto look_up = [&](In i) {
    return cond(i < 2, [&] { return take(table, i, 0); }, [] { return scalar(-1.0F); });
  };
  EXPECT_TRUE(near(run(look_up, scalar(7)), {-1}));
  EXPECT_TRUE(near(run(vmap(look_up), ints({7, 1, 9, 0})), {-1, 20, -1, 10}));
  EXPECT_TRUE(near(run(vmap(look_up), ints({7, 9})), {-1, -1}));
  EXPECT_ERROR(values(run(look_up, scalar(-5))), kIndex, "-5");
  // A loop with no turns does not compute even what is the same in every turn.
  const auto never = [&](In i) {
    return repeat_n(0, [&](In y) { return y + take(table, i, 0); }, scalar(1.0F));
  };
  EXPECT_TRUE(near(run(never, scalar(7)), {1}));
}

TEST_P(Control, AWhileLoopIsNeverCutShort) {
  const auto past_ten = [](std::optional<std::int64_t> most) {
    return [=](In x) {
      return while_loop([](In y) { return y < 10; }, [](In y) { return 2 * y; }, x,
                        {.max_turns = most});
    };
  };
  const Tensor one = scalar(1.0F);
  EXPECT_TRUE(near(run(past_ten({}), one), {16}));
  EXPECT_TRUE(near(run([&](In x) { return jvp(past_ten({}), x, x).second; }, one), {16}));
  EXPECT_TRUE(near(gradient(past_ten(4), one), {16}));
  EXPECT_ERROR(gradient(past_ten({}), one), kGradient, "while_loop", "max_turns");
  EXPECT_ERROR(run(past_ten(3), one), kInvalidArgument, "max_turns", "3");
  EXPECT_ERROR(gradient(past_ten(3), one), kInvalidArgument, "max_turns", "3");
  EXPECT_ERROR(run(vmap(past_ten(3)), floats({9, 1})), kInvalidArgument, "max_turns", "3");
}

TEST_P(Control, AFailedLoopAssignsNothing) {
  const Variable count(scalar(0), {.trainable = false});
  const auto endless = [&](In x) {
    const auto turn = [&](In y) {
      count.assign(count + 1);
      return y;
    };
    return while_loop([](In y) { return y > 0; }, turn, x, {.max_turns = 5});
  };
  EXPECT_ERROR(run(endless, scalar(1.0F)), kInvalidArgument, "max_turns");
  EXPECT_TRUE(near(count, {0}));
}

TEST_P(Control, RefusesWhatChangesItsType) {
  const Tensor x = ones({2});
  const auto grow = [](In a, In b) { return std::pair(a, concat({b, b})); };
  EXPECT_ERROR(run([&](In y) { return repeat_n(2, grow, std::pair(y, y)).first; }, x), kShape,
               "repeat_n", "tensor 1 of the carry", "f32[2]", "f32[4]");
  const auto widen = [](In y) { return cast(y, DType::kF64); };
  EXPECT_ERROR(run([&](In y) { return while_loop([](In z) { return z[0] < 0; }, widen, y); }, x),
               kDTypeMismatch, "while_loop", "tensor 0 of the carry", "f32[2]", "f64[2]");
  EXPECT_ERROR(run([&](In y) { return cond(y[0] > 0, exp, widen, y); }, x), kDTypeMismatch, "cond",
               "tensor 0 of the result", "f32[2]", "f64[2]");
  const auto count = [](In y, int n) { return std::pair(y, n + 1); };
  EXPECT_ERROR(run([&](In y) { return repeat_n(2, count, std::pair(y, 0)).first; }, x), kTrace,
               "C++ number", "scalar()");
}

TEST_P(Control, RefusesBadArguments) {
  const Tensor x = ones({2});
  const auto keep = [](In carry, const std::pair<Tensor, Tensor>& parts) {
    return std::pair(carry, parts);
  };
  EXPECT_ERROR(run([&](In y) { return scan(keep, y, std::pair(y, ones({3}))).first; }, x), kShape,
               "scan", "[3]", "2 turns");
  EXPECT_ERROR(run([](In y) { return repeat_n(-1, exp, y); }, x), kInvalidArgument, "-1");
  EXPECT_ERROR(run([](In y) { return cond(y > 0, exp, sin, y); }, x), kShape, "predicate", "any()");
  EXPECT_ERROR(run([](In y) { return cond(y[0], exp, sin, y); }, x), kDTypeMismatch, "predicate");
  const auto peek = [](In y) { return y * y[0].item<float>(); };
  EXPECT_ERROR(run([&](In y) { return repeat_n(2, peek, y); }, x), kTrace, "item");
}

TEST_P(Control, AHandWrittenDerivativeHoldsInsideABody) {
  const auto tripling = custom_vjp([](In t) { return t; }, [](In, In, In d) { return 3 * d; });
  const auto f = [&](In x) { return repeat_n(2, [&](In y) { return tripling(y); }, x); };
  EXPECT_TRUE(near(gradient(f, floats({1})), {9}));
  EXPECT_TRUE(near(gradient(vmap(f), floats({1, 2})), {9, 9}));
}

TEST_P(Control, ACheckpointedBodyHasTheSameGradient) {
  const Variable w(doubles({0.5, -0.7}));
  const auto turn = [&](In h, In x) { return std::pair(tanh(sin(h * w) + x), exp(h)); };
  const auto slope = [&](const auto& body) {
    return run([&](In xs) { return backward(sum(scan(body, xs[0], xs).second))[w]; }, examples());
  };
  EXPECT_TRUE(matches(slope(checkpoint(turn)), slope(turn), or_single(1e-12)));
}

TEST(WhileLoop, HasAnImplicitGradientWithNoLimit) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const auto newton = [](In a) {
    return while_loop([&](In x) { return abs(x * x - a) > 1e-12; },
                      [&](In x) { return (x + a / x) / 2; }, a);
  };
  const auto root = custom_vjp(newton, [](In /*a*/, In x, In dx) { return dx / (2 * x); });
  const auto slopes = compile([&](In a) { return vmap(grad(root))(a); });
  EXPECT_TRUE(near(slopes(doubles({4, 1, 100})), {0.25, 0.5, 0.05}, 1e-12));
}

}  // namespace
}  // namespace reel
