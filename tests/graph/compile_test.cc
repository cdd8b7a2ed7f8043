// Every way in which a compiled function could differ from the eager one.

#include <sstream>

#include "tests/support.h"

namespace reel {
namespace {

struct Dropout : nn::Module {
  Tensor operator()(const Tensor& x) const {
    return is_training() ? where(rand(x.shape()) < 0.5, 0, 2 * x) : x;
  }
};

TEST(Compile, KeptResultsAndValuesSurviveLaterCalls) {
  const Variable w(zeros({2}));
  const auto step = compile([&] {
    w.assign(w + 1);
    return 10 * w;
  });
  std::vector<Tensor> kept;
  for (int call = 0; call < 3; ++call) kept.insert(kept.end(), {step(), slice(w.value(), 0, 1)});
  EXPECT_TRUE(near(concat(kept), {10, 10, 1, 20, 20, 2, 30, 30, 3}));
}

TEST(Compile, SeesAssignmentsWithoutTracingAgain) {
  const Variable w(scalar(1.0F));
  const auto f = compile([&](const Tensor& x) { return w * x; });
  EXPECT_TRUE(near(f(scalar(2.0F)), {2}));
  w.assign(scalar(5.0F));
  EXPECT_TRUE(near(f(scalar(2.0F)), {10}));
  EXPECT_EQ(f.misses(), 1);
}

TEST(Compile, VariablesThatStartAsOneTensorStayApart) {
  const Tensor start = ones({2});
  const Variable a(start);
  const Variable b(start);
  compile([&] {
    a.assign(a + 1);
    b.assign(b + 2);
  })();
  EXPECT_TRUE(near(concat({start, a, b}), {1, 1, 2, 2, 3, 3}));
}

TEST(Compile, TakesAndReturnsNestedStructures) {
  enum class Sign : std::uint8_t { kPlus, kMinus };
  const Variable w(scalar(3.0F));
  const auto f = compile([](const std::vector<Tensor>& xs, const std::pair<Tensor, int>& scale,
                            Sign sign, const Variable& v) {
    const Tensor y = sum(stack(xs)) * scale.first * scale.second * v;
    return std::tuple(std::vector{sign == Sign::kPlus ? y : -y, xs[0]}, backward(y), xs.size());
  });
  const auto [list, g, count] = f({scalar(1.0F), scalar(2.0F)}, {scalar(5.0F), 2}, Sign::kMinus, w);
  EXPECT_TRUE(near(stack({list[0], list[1], g[w]}), {-90, 1, 30}));
  EXPECT_EQ(count, 2);
  compile([&](const Gradients& gradients) { w.assign(gradients[w]); })(g);
  EXPECT_TRUE(near(w, {30}));
}

TEST(Compile, TracesOnceForEachShapeAndSaysWhy) {
  const std::string device = testing::PrintToString(default_device());
  const Compiled<Tensor(const Tensor&, bool)> f =
      compile([](const Tensor& x, bool negate) { return negate ? -mean(x) : mean(x); });
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(near(f(floats({1, 2, 3}), false), {2}));
    EXPECT_TRUE(near(f(floats({1, 2}), false), {1.5}));
  }
  EXPECT_EQ(f.misses(), 2);
  EXPECT_EQ(f.last_miss(), "tensor 0 changed from f32[3] on " + device + " to f32[2] on " + device);
  EXPECT_TRUE(near(f(floats({1, 2}), true), {-1.5}));
  EXPECT_EQ(f.misses(), 3);
}

TEST(Compile, CanBeDeclaredAndAssignedLater) {
  Compiled<Tensor(Tensor)> f;
  EXPECT_ERROR(f(ones({1})), kInvalidArgument, "never assigned");
  f = compile(relu);
  EXPECT_TRUE(near(f(floats({-1, 2})), {0, 2}));
}

TEST(Compile, KeepsABoundedNumberOfPlans) {
  const auto f = compile([](const Tensor& x) { return x + 1; }, {.max_plans = 2});
  for (const int length : {1, 2, 1, 3, 1}) f(zeros({length}));
  EXPECT_EQ(f.misses(), 3);
  f(zeros({2}));
  EXPECT_EQ(f.misses(), 4);
}

TEST(Compile, TracesAgainWhenAVariableIsFrozenOrConverted) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Variable a(scalar(2.0F), {.name = "a"});
  const Variable b(scalar(3.0F));
  const auto f = compile([&] { return backward(cast(a, DType::kF32) * b); });
  EXPECT_EQ(f().size(), 2);
  a.to(DType::kF64);
  EXPECT_TRUE(matches(f()[a], scalar(3.0)));
  a.set_trainable(false);
  EXPECT_FALSE(f().contains(a));
  EXPECT_EQ(f.last_miss(), "Variable \"a\" was frozen");
}

TEST(Compile, DrawsWhatEagerCodeDraws) {
  const Dropout dropout;
  const Generator own(9);
  const auto noisy = [&](const Tensor& x) {
    rand({1});
    const Tensor dropped = dropout(x);
    return dropped + randn({64}, own);
  };
  const auto three_calls = [&](const auto& f) {
    manual_seed(1);
    own.reset(9);
    return std::vector<Tensor>{f(ones({64})), f(ones({64})), f(ones({64})), rand({64})};
  };
  const std::vector<Tensor> compiled = three_calls(compile(noisy));
  EXPECT_TRUE(matches(stack(compiled), stack(three_calls(noisy))));
  EXPECT_FALSE(matches(compiled[0], compiled[1]));
}

TEST(Compile, FollowsTrainAndEval) {
  const Dropout dropout;
  const auto f = compile(dropout);
  EXPECT_FALSE(matches(f(ones({64})), ones({64})));
  dropout.eval();
  EXPECT_TRUE(matches(f(ones({64})), ones({64})));

  const auto switching = compile([&](const Tensor& x) {
    dropout.eval();
    return dropout(x);
  });
  for (int call = 0; call < 3; ++call) {
    dropout.train();
    EXPECT_TRUE(matches(switching(ones({64})), ones({64})));
    EXPECT_FALSE(dropout.is_training());
  }
  EXPECT_EQ(switching.misses(), 1);
}

TEST(Compile, RefusesWhatAGraphCannotHold) {
  const Tensor x = ones({1});
  EXPECT_ERROR(compile([](const Tensor& t) { t.item<float>(); })(x), kTrace, "item", "return it");
  EXPECT_ERROR(compile([](const Tensor& t) { return Variable(t).value(); })(x), kTrace,
               "make a Variable", "before the call");
  EXPECT_ERROR(compile([] { manual_seed(1); })(), kTrace, "Generator");
  EXPECT_ERROR(compile([] { const Tape tape; })(), kTrace, "Tape");
}

TEST(Compile, ATracedTensorCannotLeaveButCanBePrinted) {
  Tensor leaked;
  std::ostringstream text;
  compile([&](const Tensor& x) { text << (leaked = x + 1); })(ones({2}));
  EXPECT_EQ(text.str(), "traced f32[2]");
  EXPECT_ERROR(leaked + 1, kTrace, "outside");
  EXPECT_ERROR(leaked.to_vector<float>(), kTrace, "outside");
  EXPECT_ERROR(Variable{leaked}, kTrace, "outside");
  EXPECT_ERROR(compile([&] { return 2 * leaked; })(), kTrace, "outside");
  EXPECT_ERROR(compile([](const Tensor& x) { return x; })(leaked), kTrace, "outside");
}

TEST(Compile, TheAuditCatchesACapturedValueThatChanged) {
  float rate = 1;
  Tensor offset = zeros({2});
  const auto body = [&](const Tensor& x) { return rate * x + offset; };
  const auto f = compile(body);
  f(ones({2}));
  rate = 2;
  EXPECT_ERROR(f(ones({2})), kTrace, "value=1", "value=2", "Variable or an argument");
  rate = 1;
  offset = ones({2});
  EXPECT_ERROR(f(ones({2})), kTrace, "a tensor that it captures");
}

TEST(Compile, AuditsNeverEndAndSaySinceWhichCallResultsMayBeStale) {
  int traces = 0;
  int last_audited = 0;
  float rate = 1;
  const auto f = compile([&](const Tensor& x) { return ++traces, rate * x; });
  const Tensor x = ones({2});
  // Until it has had two audits after the early ones, and one call more.
  for (int call = 1; traces < 7 || last_audited == call - 1; ++call) {
    const int before = traces;
    f(x);
    if (traces > before) last_audited = call;
  }
  rate = 2;
  EXPECT_ERROR(while (true) f(x), kTrace, "value=2",
               "since call " + std::to_string(last_audited + 1) + " may be stale");
}

TEST(Compile, AnAuditOrANewTraceCanBeAskedFor) {
  float rate = 1;
  const auto f = compile([&](const Tensor& x) { return rate * x; }, {.audit = Audit::kNever});
  f.prepare(ones({}));
  rate = 2;
  f(ones({}));
  EXPECT_ERROR(f.audit(), kTrace, "since call 1 ");
  for (int i = 0; i < 2; ++i) {
    f.refresh();
    EXPECT_TRUE(near(f(ones({})), {2}));
    EXPECT_EQ(f.misses(), 2);
  }
}

TEST(Compile, TheAuditRunsWhenItIsAskedTo) {
  const auto traces_in_40_calls = [](Audit audit) {
    int traces = 0;
    const auto f = compile([&] { ++traces; }, {.audit = audit});
    for (int call = 0; call < 40; ++call) f();
    return traces;
  };
  EXPECT_EQ(traces_in_40_calls(Audit::kNever), 1);
  EXPECT_EQ(traces_in_40_calls(Audit::kEarlyCalls), 5);
  EXPECT_EQ(traces_in_40_calls(Audit::kEveryCall), 40);
}

TEST(Compile, BackwardThroughACompiledCallIsAnErrorNotZeros) {
  const Variable w(scalar(3.0F));
  const auto uses_w = compile([&](const Tensor& x) { return w * x; });
  const auto pure = compile([](const Tensor& x) { return x * x; });
  EXPECT_ERROR(backward(uses_w(scalar(2.0F)) + w), kTrace, "compiled function");
  EXPECT_ERROR(backward(pure(w) + w), kTrace, "compiled function");
  EXPECT_ERROR(compile([&](const Tensor& x) { return backward(x * w); })(2 * w), kTrace,
               "compiled function");
  EXPECT_TRUE(near(backward(pure(scalar(2.0F)) * w)[w], {4}));
}

TEST(Compile, AliasedArgumentsAndResultsBehaveAsInEagerCode) {
  const auto f = compile([](const Tensor& a, const Tensor& b) {
    const Tensor difference = a - 2 * b;
    return std::vector{difference, a, difference, slice(difference, 0, 1), floats({7})};
  });
  const Tensor x = floats({1, 2});
  EXPECT_TRUE(near(concat(f(x, x)), {-1, -2, 1, 2, -1, -2, -2, 7}));
  EXPECT_TRUE(near(f(x, floats({0, 0}))[0], {1, 2}));
}

TEST(Compile, VariablesCanBeSwappedTransposedAndPassedIn) {
  const Variable a(tensor<float>({1, 2, 3, 4}, {2, 2}));
  const Variable b(zeros({2, 2}));
  compile([&] {
    const Tensor old = a;
    a.assign(b);
    b.assign(old);
  })();
  EXPECT_TRUE(near(concat({a, b}), {0, 0, 0, 0, 1, 2, 3, 4}));
  compile([&] { b.assign(transpose(b) + b); })();
  EXPECT_TRUE(near(b, {2, 5, 5, 8}));
  const Tensor old = compile([&](const Tensor& x) {
    b.assign(b + 1);
    return x + b;
  })(b.value());
  EXPECT_TRUE(near(old, {5, 11, 11, 17}));
}

TEST(Compile, NestsInsideCompileAndGrad) {
  const auto cube = compile([](const Tensor& x) { return x * x * x; });
  EXPECT_TRUE(near(compile([&](const Tensor& x) { return cube(x) + 1; })(scalar(2.0F)), {9}));
  EXPECT_TRUE(near(grad(cube)(scalar(2.0F)), {12}));
}

TEST(Compile, ACallThatThrowsChangesNoVariable) {
  const Threads threads(2);
  const Variable w(zeros({100'000}));
  const auto f = compile([&](const Tensor& x, const Tensor& index) {
    w.assign(w + 1);
    return take_along_axis(tanh(softmax(x)), index, 0);
  });
  EXPECT_ERROR(f(zeros({50'000}), tensor<int>({50'000})), kIndex, "50000");
  EXPECT_ERROR(f(zeros({2}), zeros({1})), kDTypeMismatch, "indices");
  EXPECT_TRUE(near(max(w), {0}));
  f(zeros({50'000}), tensor<int>({0}));
  EXPECT_TRUE(near(min(w), {1}));
}

TEST(Compile, PrepareRunsNothing) {
  const Variable count(scalar(0), {.trainable = false});
  const auto f = compile([&](const Tensor& x) { count.assign(count + x); });
  EXPECT_ERROR(f.graph(), kTrace, "prepare");
  f.prepare(scalar(5));
  EXPECT_EQ(count.item<int>(), 0);
  EXPECT_EQ(f.graph().variables().size(), 1);
  f(scalar(5));
  EXPECT_EQ(count.item<int>(), 5);
  EXPECT_EQ(f.misses(), 1);
}

TEST(Compile, TracesAMillionOpsWithoutRecursion) {
  const auto f = compile([](const Tensor& x) {
    Tensor total = x;
    for (int i = 1; i < 1'000'000; ++i) total += x;
    return total;
  });
  EXPECT_EQ(values(f(ones({}, widest_real())))[0], 1'000'000);
}

}  // namespace
}  // namespace reel
