// A step applies whole and finite, or not at all, and parts of a batch give what the whole does.

#include <cmath>

#include "tests/support.h"

namespace reel {
namespace {

Tensor total(const Tensor& output, const Tensor& /*target*/) { return sum(output); }
Tensor average(const Tensor& output, const Tensor& /*target*/) { return mean(output); }

class WholeStep : public BothModes {
 protected:
  // Its gradient is the input.
  static Trainer slope(const Variable& w, const optim::Optimizer& optimizer,
                       TrainerOptions options = {}) {
    options.compile = compiled();
    return {[w](const Tensor& x) { return w * x; }, total, optimizer, options};
  }

  static bool applies(const Trainer& trainer, const Tensor& x) {
    return trainer.train_step(x, zeros({})).applied.item<bool>();
  }
};
RUN_IN_BOTH_MODES(WholeStep);

TEST_P(WholeStep, AnInfiniteGradientOfAFiniteLossChangesNothing) {
  const Variable w(floats({0, 4}));
  const Variable other(floats({1}));
  const std::vector<Variable> both = {other, w};
  for (const optim::Optimizer& optimizer : std::vector<optim::Optimizer>{
           optim::SGD(both, {.momentum = 0.9}), optim::AdamW(both), optim::RMSprop(both)}) {
    const TensorMap before = state(optimizer);
    const Trainer trainer([&](const Tensor& x) { return sqrt(w) * x + other; }, total, optimizer,
                          {.compile = compiled()});
    EXPECT_FALSE(applies(trainer, ones({2})));
    const auto by_hand = in_mode([&] { return optimizer.step(backward(sum(sqrt(w) + other))); });
    EXPECT_FALSE(by_hand().item<bool>());
    EXPECT_TRUE(near(concat({w, other}), {0, 4, 1}));
    EXPECT_TRUE(matches(state(optimizer), before));
  }
}

TEST_P(WholeStep, AGradientThatOverflowsInAnOuterProductIsSeen) {
  const Variable w(zeros({2, 2}));
  const Trainer trainer([&](const Tensor& x) { return linear(x, w); },
                        [](const Tensor& y, const Tensor& by) { return sum(y * by); },
                        optim::AdamW({w}), {.compile = compiled()});
  const Tensor large = tensor<float>({{1, 1e25}});
  EXPECT_FALSE(trainer.train_step(large, large).applied.item<bool>());
  EXPECT_TRUE(near(w, {0, 0, 0, 0}));
  EXPECT_TRUE(trainer.train_step(ones({1, 2}), ones({1, 2})).applied.item<bool>());
}

TEST_P(WholeStep, AFiniteGradientWhoseUpdateWouldOverflowChangesNothing) {
  const Variable w(zeros({1}));
  EXPECT_FALSE(applies(slope(w, optim::SGD({w}, {.learning_rate = 1e20})), floats({1e20})));
  EXPECT_FALSE(applies(slope(w, optim::Adam({w})), floats({1e25})));
  EXPECT_TRUE(near(w, {0}));
  EXPECT_TRUE(applies(slope(w, optim::SGD({w}, {.learning_rate = 1e-37})), floats({3e38})));
  EXPECT_TRUE(near(w, {-30}, 1e-6));

  const Variable half(cast(floats({0, -64000}), DType::kF16));
  const optim::SGD sgd({half}, {.learning_rate = 4000});
  EXPECT_FALSE(in_mode([&] { return sgd.step(backward(sum(half))); })().item<bool>());
  EXPECT_TRUE(
      near(concat({cast(half, DType::kF32), state(sgd).at("0.master")}), {0, -64000, 0, -64000}));
}

TEST_P(WholeStep, HugeGradientsAreClippedAndApplied) {
  const Variable w(zeros({2}));
  const Trainer trainer = slope(w, optim::SGD({w}, {.learning_rate = 1}), {.max_gradient_norm = 1});
  EXPECT_TRUE(applies(trainer, floats({3e19, 4e19})));
  EXPECT_TRUE(near(w, {-0.6, -0.8}, 1e-6));
}

TEST_P(WholeStep, ARunningStatisticThatOverflowsChangesNothing) {
  const nn::BatchNorm model(1);
  const TensorMap before = state(model);
  const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()), {.compile = compiled()});
  const StepResult step = trainer.train_step(tensor<float>({1e30, -1e30}, {2, 1}), ones({2, 1}));
  EXPECT_TRUE(near(step.loss, {2}, 1e-5));
  EXPECT_FALSE(step.applied.item<bool>());
  EXPECT_TRUE(matches(state(model), before));
}

TEST_P(WholeStep, AStepThatThrowsChangesNothing) {
  const nn::BatchNorm model(2);
  const TensorMap before = state(model);
  const Trainer trainer(model, cross_entropy, optim::SGD(model.parameters()),
                        {.compile = compiled()});
  EXPECT_ERROR(values(trainer.train_step(eye(2), ints({0, 7})).loss), kIndex, "7");
  EXPECT_TRUE(matches(state(model), before));
}

TEST_P(WholeStep, ABadBatchDoesNotCostTheOthersTheirUpdate) {
  for (const double limit : {0, 10}) {
    const Variable w(zeros({1}));
    const Trainer trainer = slope(w, optim::SGD({w}, {.learning_rate = 1}),
                                  {.max_gradient_norm = limit, .accumulate = 4});
    for (const float x : {1.0F, 1.0F, 1.0F, kNan}) EXPECT_EQ(applies(trainer, floats({x})), x == 1);
    EXPECT_TRUE(near(w, {-1}));
    for (int i = 0; i < 4; ++i) EXPECT_FALSE(applies(trainer, floats({kNan})));
    EXPECT_TRUE(near(w, {-1}));
  }
}

TEST_P(WholeStep, AHalfWeightMovesBySmallStepsThroughItsMaster) {
  const Variable w(ones({1}));
  const optim::AdamW optimizer({w}, {.weight_decay = 0});
  w.to(DType::kBF16);
  const auto step = in_mode([&] { optimizer.step(backward(sum(w))); });
  for (int i = 0; i < 100; ++i) step();
  EXPECT_TRUE(near(w, {0.9}, 0x1p-9));
  EXPECT_TRUE(near(state(optimizer).at("0.master"), {0.9}, 1e-4));

  w.assign(full({1}, 4, DType::kBF16));
  step();
  EXPECT_TRUE(near(state(optimizer).at("0.master"), {3.999}, 1e-5));

  TensorMap without_master = state(optimizer);
  without_master.erase("0.master");
  EXPECT_NO_THROW(load_state(optimizer, without_master));
}

TEST_P(WholeStep, AScheduleEndsWithItsRun) {
  const Variable w(zeros({1}));
  const optim::SGD optimizer({w}, {.learning_rate = 1});
  const Trainer first = slope(w, optimizer, {.schedule = optim::cosine_decay(2)});
  for (int i = 0; i < 3; ++i) first.train_step(ones({1}), zeros({}));
  EXPECT_TRUE(near(w, {-1.5}, 1e-6));
  optimizer.set_learning_rate(0.5);
  slope(w, optimizer).train_step(ones({1}), zeros({}));
  EXPECT_TRUE(near(w, {-2}, 1e-6));
  if (!compiled()) return;
  first.graph()(ones({1}), zeros({}));
  EXPECT_TRUE(near(w, {-2.5}, 1e-6));
}

class Divisor : public BothModes {
 protected:
  // The logits of every row, which start at zero, after one update from batches of `rows`.
  static Tensor logits_after(const Metric& loss, const Tensor& labels, std::int64_t rows) {
    const Variable w(zeros({2}));
    const Trainer trainer([&](const Tensor& x) { return x * w; }, loss,
                          optim::SGD({w}, {.learning_rate = 1}),
                          {.compile = compiled(), .accumulate = 6});
    trainer.fit(batches_of(labels, rows), {.progress = false});
    return w;
  }

  static data::Loader batches_of(const Tensor& labels, std::int64_t rows) {
    return data::Loader(data::TensorDataset(ones({labels.size(0), 1}), labels), {.batch = rows});
  }

  const Tensor labels_ = ints({0, -100, -100, 1, 1, 1});
};
RUN_IN_BOTH_MODES(Divisor);

TEST_P(Divisor, AccumulationCountsLabelsAndClassWeights) {
  const auto weighted = [](const Tensor& y, const Tensor& labels) {
    return cross_entropy(y, labels, {.weight = floats({1, 3})});
  };
  const auto scaled = [](const Tensor& y, const Tensor& labels) {
    return 2 * cross_entropy(y, labels) + 1;
  };
  const auto summed = [](const Tensor& y, const Tensor& labels) {
    return cross_entropy(y, labels, {.reduction = Reduction::kSum});
  };
  for (const int rows : {1, 3, 4, 6}) {
    SCOPED_TRACE(rows);
    EXPECT_TRUE(near(logits_after(cross_entropy, labels_, rows), {-0.25, 0.25}, 1e-6));
    EXPECT_TRUE(near(logits_after(weighted, labels_, rows), {-0.4, 0.4}, 1e-6));
    EXPECT_TRUE(near(logits_after(scaled, labels_, rows), {-0.5, 0.5}, 1e-6));
    EXPECT_TRUE(near(logits_after(summed, labels_, rows), {-1, 1}, 1e-6));
  }
}

TEST_P(Divisor, ALossOfTheUsersOwnCountsByWhatItSaysOrElseByRows) {
  const auto masked = [](const Tensor& y, const Tensor& target) {
    return mean_over(sum(where(target > 0, select(y, 1, 0) * target, 0)), sum(target > 0));
  };
  const auto silent = [](const Tensor& y, const Tensor& target) {
    return average(select(y, 1, 0) * target, target);
  };
  const auto divided = [](const Tensor& y, const Tensor& labels) {
    return cross_entropy(y, labels, {.reduction = Reduction::kSum}) / y.size(0);
  };
  EXPECT_TRUE(near(logits_after(masked, floats({9, 0, 0, 1, 2}), 3), {-4, 0}, 1e-6));
  EXPECT_TRUE(near(logits_after(silent, floats({9, 0, 0, 1, 2}), 3), {-2.4, 0}, 1e-6));
  EXPECT_TRUE(near(logits_after(divided, labels_, 4), {-1.0 / 6, 1.0 / 6}, 1e-6));
}

TEST_P(Divisor, ScoresAreThoseOfOneBatchAtAnyBatchSize) {
  const Variable w(floats({0, std::log(3.0F)}));
  const auto loss = in_mode([](const Tensor& y, const Tensor& t) { return cross_entropy(y, t); });
  const Trainer trainer([&](const Tensor& x) { return x * w; }, loss,
                        optim::SGD({w}, {.learning_rate = 0}), {.compile = compiled()});
  const double expected = (std::log(4.0) + 3 * std::log(4.0 / 3)) / 4;
  for (const int rows : {1, 2, 3, 6}) {
    const Scores scores = trainer.evaluate(batches_of(labels_, rows), {{"accuracy", accuracy}});
    EXPECT_NEAR(scores.at("loss"), expected, 1e-6) << rows;
    EXPECT_NEAR(scores.at("accuracy"), 0.75, 1e-6) << rows;
    const FitResult result = trainer.fit(batches_of(labels_, rows), {.progress = false});
    EXPECT_NEAR(result.history[0].scores.at("train_loss"), expected, 1e-6) << rows;
  }
}

TEST_P(Divisor, ASumCannotShareOutAPenalty) {
  const Variable w(zeros({1}));
  const auto summed = [](const Tensor& y, const Tensor& target) {
    return mse_loss(y, target, {.reduction = Reduction::kSum});
  };
  const Trainer trainer(
      [&](const Tensor& x) { return x * w; }, summed, optim::SGD({w}),
      {.compile = compiled(), .accumulate = 2, .penalty = [&](const Tensor&) { return sum(w); }});
  EXPECT_ERROR(trainer.train_step(ones({1}), ones({1})), kInvalidArgument, "penalty", "a mean");
}

}  // namespace
}  // namespace reel
