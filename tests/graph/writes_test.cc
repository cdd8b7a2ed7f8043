// Writes in place and sparse gradients. The expected values are those of the same ops run one by
// one.

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;
using Weights = const std::vector<Variable>&;
using MakeOptimizer = optim::Optimizer (*)(Weights);

const std::vector<MakeOptimizer> kSparseOptimizers = {
    [](Weights w) -> optim::Optimizer { return optim::SGD(w, {.learning_rate = 0.5}); },
    [](Weights w) -> optim::Optimizer { return optim::Adagrad(w, {.learning_rate = 0.5}); },
    [](Weights w) -> optim::Optimizer { return optim::LazyAdam(w, {.learning_rate = 0.1}); },
};

const std::vector<TrainerOptions> kWaysToTrain = {{},
                                                  {.max_gradient_norm = 0.05},
                                                  {.accumulate = 3},
                                                  {.max_gradient_norm = 0.05, .accumulate = 2}};

// Two lookups in one table, whose indices repeat. The second step's loss is NaN.
TensorMap train(std::int64_t rows, MakeOptimizer make, TrainerOptions options) {
  manual_seed(0);
  const nn::Embedding table(rows, 3);
  const auto model = [&](In x) { return sin(table(x[0])) * table(x[1]); };
  const Trainer trainer(model, mse_loss, make(table.parameters()), std::move(options));
  for (int step = 0; step < 6; ++step) {
    const Tensor x = tensor<int>({{7, 99 - step, 7, 0}, {step, 7, 3, 3}});
    EXPECT_EQ(trainer.train_step(x, full({4, 3}, step == 1 ? kNan : 1.0F)).applied.item<bool>(),
              step != 1);
  }
  return state(table);
}

TEST(SparseRows, GiveTheDenseResult) {
  std::vector<MakeOptimizer> optimizers = kSparseOptimizers;
  optimizers.push_back(
      [](Weights w) -> optim::Optimizer { return optim::SGD(w, {.weight_decay = 0.1}); });
  for (const MakeOptimizer make : optimizers) {
    for (const TrainerOptions& options : kWaysToTrain) {
      TrainerOptions eager = options;
      eager.compile = false;
      EXPECT_TRUE(matches(train(200, make, options), train(200, make, eager), 1e-5));
    }
  }
}

TEST(SparseRows, AStepNeverMakesATableOrItsWholeGradient) {
  for (const MakeOptimizer make : kSparseOptimizers) {
    for (const TrainerOptions& options : kWaysToTrain) {
      const Profiler profiler;
      train(10'000, make, options);
      for (const Profile& profile : profiler.profiles())
        EXPECT_LT(profile.arena_bytes, 10'000) << profile;
    }
  }
}

TEST(SparseRows, MayBecomeIntegers) {
  const auto uses = [](In table, In rows) {
    return cast(grad([&](In at) { return sum(take(at, rows, 0)); })(table) != 0, DType::kI32);
  };
  const auto count =
      compile([&](In table, In a, In b) { return sum(uses(table, a) + uses(table, b)); });
  EXPECT_TRUE(near(count(ones({1000, 16}), ints({1, 2, 2, 9}), ints({2, 3, 4, 5})), {7 * 16}));
}

TEST(SparseRows, TheGraphOfAnAccumulatedUpdateTakesOnlyItsBatch) {
  const nn::Embedding table(100, 1);
  table.parameters()[0].assign(zeros({100, 1}));
  const Trainer trainer(table, [](In output, In) { return sum(output); },
                        optim::SGD(table.parameters(), {.learning_rate = 1}), {.accumulate = 2});
  for (const int row : {0, 1}) trainer.train_step(ints({row}), floats({0}));
  trainer.graph()(ints({2}), floats({0}));
  EXPECT_TRUE(near(table(ints({0, 1, 2, 3})), {-0.5, -0.5, -1, 0}));
}

TEST(Writes, KeepEarlierValuesWholeAndCheckTheirIndicesFirst) {
  const Variable first(zeros({40, 1}));
  const Variable second(zeros({40, 1}));
  const auto write = compile([&](In rows) {
    first.assign(scatter(first, rows / 2, first[0] + 1, 0));
    second.assign(scatter_add(second, rows, ones({3, 1}), 0));
  });
  const auto picked = [](In all) { return take(flatten(all), ints({0, 5, 39})); };
  write(ints({5, -1, 5}));
  const Tensor before = second.value();
  write(ints({5, 0, 0}));
  EXPECT_TRUE(near(picked(before), {0, 2, 1}));
  EXPECT_ERROR((write(ints({0, 40, 0})), values(second)), kIndex, "scatter_add", "40");
  EXPECT_TRUE(near(picked(first), {2, 0, 0}));
  EXPECT_TRUE(near(picked(second), {2, 3, 1}));
}

TEST(Writes, AValueBetweenTwoOfThemStaysWhole) {
  const Variable a(zeros({3}));
  const Variable b(zeros({3}));
  const auto write = compile([&](In place) {
    const Tensor between = scatter(a, place, 1, 0);
    a.assign(scatter(between, place + 1, 2, 0));
    b.assign(between);
  });
  write(ints({0}));
  EXPECT_TRUE(near(concat({a, b}), {1, 2, 0, 1, 0, 0}));
}

// Each token writes its key and its value, and attends to all so far.
TEST(Writes, ACacheGivesWhatTheWholeSequenceDoesAndIsNeverCopied) {
  const Tensor x = randn({2, 5, 4});
  const Variable keys(full({2, 1000, 4}, kNan), {.trainable = false});
  const Variable values(full({2, 1000, 4}, kNan), {.trainable = false});
  const auto next = compile([&](In token, In position) {
    keys.assign(dynamic_update_slice(keys, token, 1, position));
    values.assign(dynamic_update_slice(values, 2 * token, 1, position));
    return scaled_dot_product_attention(token, keys, values,
                                        {.is_causal = true, .offset = position});
  });
  const Profiler profiler;
  std::vector<Tensor> outputs(5);
  for (int i = 0; i < 5; ++i) outputs[i] = next(slice(x, 1, i, i + 1), scalar(i));
  EXPECT_TRUE(matches(concat(outputs, 1),
                      scaled_dot_product_attention(x, x, 2 * x, {.is_causal = true}), 1e-5));
  if (default_device().is_cpu()) {
    EXPECT_LT(profiler.profiles().at(0).arena_bytes, keys.size() * 4);
  }
}

TEST(Writes, ALoopWritesItsCarryInPlace) {
  const auto fill = [](In start) {
    const auto turn = [](In rows, In i) {
      const Tensor before = dynamic_slice(rows, 0, i, 1);
      return std::pair(dynamic_update_slice(rows, 2 * before, 0, i + 1),
                       sum(dynamic_slice(rows, 0, i + 1, 1)));
    };
    const auto [rows, overwritten] = scan(turn, start, arange(3, DType::kI32));
    return concat({flatten(slice(rows, 0, 0, 5)), overwritten});
  };
  const Tensor start = ones({10'000, 1});
  const Profiler profiler;
  EXPECT_TRUE(near(compile(fill)(start), {1, 2, 4, 8, 1, 1, 1, 1}));
  if (default_device().is_cpu()) {
    EXPECT_LT(profiler.profiles().at(0).arena_bytes, 2 * start.size() * 4);
  }
  const Tensor slopes = compile(grad([&](In x) { return sum(fill(x)); }))(start);
  EXPECT_TRUE(near(slice(slopes, 0, 0, 6), {15, 1, 1, 1, 1, 0}));
}

}  // namespace
}  // namespace reel
