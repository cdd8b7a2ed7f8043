// Every optimizer and schedule, against PyTorch's.

#include "tests/training/golden.h"

namespace reel::optim {
namespace {

using Weights = const std::vector<Variable>&;

#define OPTIMIZER(name, ...) {#name, [](Weights w) -> Optimizer { return __VA_ARGS__; }}

const std::map<std::string, Optimizer (*)(Weights)> kOptimizers = {
    OPTIMIZER(SGD, SGD(w)),
    OPTIMIZER(Momentum, SGD(w, {.learning_rate = 0.02, .momentum = 0.8, .weight_decay = 0.1})),
    OPTIMIZER(Nesterov, SGD(w, {.learning_rate = 0.02, .momentum = 0.8, .nesterov = true})),
    OPTIMIZER(Adam, Adam(w)),
    OPTIMIZER(AdamDecayed,
              Adam(w, {.learning_rate = 0.1, .beta1 = 0.7, .beta2 = 0.9, .weight_decay = 0.3})),
    OPTIMIZER(AdamW, AdamW(w, {.learning_rate = 0.1})),
    OPTIMIZER(AmsGrad, Adam(w, {.learning_rate = 0.1,
                                .beta1 = 0.7,
                                .beta2 = 0.5,
                                .weight_decay = 0.3,
                                .amsgrad = true})),
    OPTIMIZER(AmsGradW,
              AdamW(w, {.learning_rate = 0.1, .beta1 = 0.7, .beta2 = 0.5, .amsgrad = true})),
    OPTIMIZER(Lion,
              Lion(w, {.learning_rate = 0.05, .beta1 = 0.8, .beta2 = 0.9, .weight_decay = 0.3})),
    OPTIMIZER(RMSprop, RMSprop(w)),
    OPTIMIZER(RMSpropCentered,
              RMSprop(w, {.alpha = 0.9, .weight_decay = 0.1, .momentum = 0.5, .centered = true})),
    OPTIMIZER(Adagrad, Adagrad(w)),
    OPTIMIZER(AdagradDecayed,
              Adagrad(w, {.learning_rate = 0.1, .initial_accumulator = 0.5, .weight_decay = 0.2})),
    OPTIMIZER(Groups, AdamW({{{w[0]}, {.learning_rate = 0.1}},
                             {{w[1]}, {.learning_rate = 0.02, .weight_decay = 0}}})),
};

// Rosenbrock's.
struct Valley {
  explicit Valley(DType dtype = widest_real())
      : x(start({-1.2, 0.5, 0.1}, dtype)), y(start({1, -0.3, 0.8}, dtype)) {}

  static Tensor start(std::initializer_list<double> values, DType dtype) {
    return cast(tensor(values).to(Device::cpu()), dtype).to(default_device());
  }

  Tensor loss() const { return sum(square(1 - x) + 2 * square(y - square(x))); }

  void expect_path(const std::string& name, const std::function<void()>& step,
                   double tolerance) const {
    const Tensor expected = golden("optim/" + name + '/').at("path");
    Tensors path;
    while (std::ssize(path) < expected.size(0)) {
      step();
      path.push_back(concat({x.value(), y.value()}));
    }
    EXPECT_TRUE(near(stack(path), values(expected), tolerance)) << name;
  }

  Variable x;
  Variable y;
};

class Optimizers : public BothModes {};
RUN_IN_BOTH_MODES(Optimizers);

TEST_P(Optimizers, FollowPyTorchsPath) {
  for (const auto& [name, make] : kOptimizers) {
    for (const auto& [dtype, tolerance] : {std::pair(DType::kF64, 1e-12), {DType::kF32, 1e-5}}) {
      if (!device_has(dtype)) continue;
      const Valley valley(dtype);
      const Optimizer optimizer = make({valley.x, valley.y});
      valley.expect_path(name, in_mode([&] { optimizer.step(backward(valley.loss())); }),
                         tolerance);
    }
  }
}

TEST_P(Optimizers, LazyAdamMovesOnlyTheRowsInUseAsPyTorchsSparseAdamDoes) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Variable table(reshape(arange(128, DType::kF64), {64, 2}) / 100);
  const LazyAdam optimizer({table}, {.learning_rate = 0.1});
  const auto step = in_mode([&](const Tensor& rows, const Tensor& scale) {
    optimizer.step(backward(scale * sum(sin(take(table, rows, 0)))));
  });
  for (const Tensor& rows : {ints({3, 60, 3}), ints({0, 3, 9}), ints({60, 9, 9})}) {
    step(rows, scalar(1.0));
    step(rows, scalar(double{kNan}));
  }
  EXPECT_TRUE(near(table, values(golden("optim/LazyAdam/").at("table")), 1e-12));
}

TEST_P(Optimizers, ChangeNothingUnlessTheConditionHolds) {
  for (const auto& [name, make] : kOptimizers) {
    const Valley valley(DType::kF32);
    const Optimizer optimizer = make({valley.x, valley.y});
    const auto step = in_mode([&](const Tensor& scale) {
      optimizer.step(backward(scale * valley.loss()), isfinite(scale));
    });
    const auto stumble = [&] {
      step(scalar(kNan));
      step(scalar(1.0F));
      step(scalar(kInf));
    };
    valley.expect_path(name, stumble, 1e-5);
  }
}

TEST_P(Optimizers, LbfgsFollowsPyTorchsPath) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  for (const auto& [name, options] :
       {std::pair("LBFGS", LBFGSOptions{.learning_rate = 0.5, .max_iterations = 3, .history = 4}),
        {"LBFGSWolfe", {.max_iterations = 4, .max_evaluations = 40, .strong_wolfe = true}}}) {
    const Valley valley;
    const LBFGS optimizer({valley.x, valley.y}, options);
    const auto evaluate = in_mode([&] {
      const Tensor loss = valley.loss();
      return std::pair(loss, backward(loss));
    });
    valley.expect_path(name, [&] { optimizer.step(evaluate); }, 1e-9);
  }
}

TEST(Lbfgs, ResumesFromItsStateAndFindsTheMinimum) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Valley valley;
  const auto loss = [&] { return valley.loss(); };
  const auto make = [&] {
    return LBFGS({valley.x, valley.y}, {.learning_rate = 0.5, .max_iterations = 3, .history = 4});
  };
  TensorMap saved = state(make());
  const auto step = [&] {
    const LBFGS fresh = make();
    load_state(fresh, saved);
    fresh.step(loss);
    saved = state(fresh);
  };
  valley.expect_path("LBFGS", step, 1e-9);
  LBFGS({valley.x, valley.y}, {.max_iterations = 100, .strong_wolfe = true}).step(loss);
  EXPECT_TRUE(matches(concat({valley.x, valley.y}), ones({6}, DType::kF64), 1e-3));
}

TEST(Lbfgs, StaysWhereTheLossIsFinite) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  for (const bool strong_wolfe : {false, true}) {
    const Variable w(scalar(0.5));
    const auto loss = [&] { return 100 * w - log(w); };
    LBFGS({w}, {.strong_wolfe = strong_wolfe}).step(loss);
    EXPECT_TRUE(isfinite(loss()).item<bool>());
  }
}

TEST(Schedules, GivePyTorchsRates) {
  const std::map<std::string, Schedule> schedules = {{"cosine", cosine_decay(9, 0.2)},
                                                     {"one_cycle", one_cycle(10, {.rise = 0.45})},
                                                     {"step", step_decay(3, 0.5)},
                                                     {"warmup", warmup(4, cosine_decay(5))}};
  for (const auto& [name, expected] : golden("schedule/")) {
    std::vector<double> rates(10);
    for (int step = 0; step < 10; ++step) rates[step] = schedules.at(name)(step);
    EXPECT_TRUE(near(expected, rates, 1e-12)) << name;
  }
  EXPECT_DOUBLE_EQ(cosine_decay(9, 0.2)(100), 0.2);
  EXPECT_ERROR(step_decay(0), kInvalidArgument, "step_decay");
}

TEST(Groups, HaveRatesOfTheirOwnAndShareNoParameter) {
  const Variable a(scalar(0.0F));
  const Variable b(scalar(0.0F));
  const SGD optimizer({{{a}, {.learning_rate = 1}}, {{b}, {.learning_rate = 2}}});
  optimizer.set_learning_rate(4, /*group=*/1);
  optimizer.set_learning_rate_factor(0.5);
  optimizer.step(backward(-a - b));
  EXPECT_TRUE(near(stack({a, b}), {0.5, 2}));
  EXPECT_ERROR(SGD({{{a}, {.learning_rate = 1}}, {{a, b}, {.learning_rate = 2}}}), kInvalidArgument,
               "group");
}

// As in PyTorch. A bias of -inf is a way to rule out a class.
TEST_P(Optimizers, LeaveAnInfiniteWeightAsItIs) {
  for (const char* name : {"SGD", "Nesterov", "Adam", "AdamW", "RMSprop", "Adagrad"}) {
    const Variable bias(floats({0, 0, -kInf}));
    const Optimizer optimizer = kOptimizers.at(name)({bias});
    const auto step =
        in_mode([&] { optimizer.step(backward(cross_entropy(expand_dims(bias, 0), ints({0})))); });
    step();
    step();
    EXPECT_TRUE(near(slice(bias, 0, 2), {-kInf})) << name;
    EXPECT_GT(values(bias)[0], 0) << name;
  }
}

}  // namespace
}  // namespace reel::optim
