// Trainer's options, its fit, and checkpoints.

#include <cmath>

#include "tests/support.h"

namespace reel {
namespace {

// Output w * x, and a loss whose gradient is the mean of x.
struct Slope {
  Trainer trainer(const TrainerOptions& options) const {
    return {[*this](const Tensor& x) { return w * x; },
            [](const Tensor& output, const Tensor&) { return mean(output); },
            optim::SGD({w}, {.learning_rate = 1}), options};
  }

  Variable w{scalar(0.0F)};
};

// With all that a checkpoint must restore: buffers, draws, moments, a schedule and partial sums.
struct Experiment {
  explicit Experiment(bool compile, std::int64_t width = 6)
      : model(make_model(width)),
        trainer(model, mse_loss, optim::AdamW(model.parameters(), {.learning_rate = 0.05}),
                {.compile = compile, .accumulate = 2, .schedule = optim::warmup(5)}) {}

  static nn::Sequential make_model(std::int64_t width) {
    manual_seed(0);
    return {nn::Linear(3, width), nn::BatchNorm(width), nn::Dropout(0.2), nn::Linear(width, 1)};
  }

  FitResult fit(FitOptions options) const {
    options.test = data::Loader(examples, {.batch = 9});
    options.progress = false;
    return trainer.fit(batches, options);
  }

  nn::Sequential model;
  Trainer trainer;
  Tensor x = randn({20, 3});
  data::TensorDataset examples{x, sum(x, 1, /*keepdims=*/true)};
  data::Loader batches{examples, {.batch = 4, .shuffle = true}};
};

class Fit : public BothModes {};
RUN_IN_BOTH_MODES(Fit);

TEST_P(Fit, AStepThatIsNotFiniteChangesNoVariable) {
  const nn::Sequential model{nn::Linear(3, 2), nn::BatchNorm(2)};
  const optim::AdamW optimizer(model.parameters());
  const Trainer trainer(model, mse_loss, optimizer, {.compile = compiled()});
  EXPECT_TRUE(trainer.train_step(randn({4, 3}), ones({4, 2})).applied.item<bool>());
  const TensorMap weights = state(model);
  const TensorMap moments = state(optimizer);
  EXPECT_FALSE(trainer.train_step(full({4, 3}, kNan), ones({4, 2})).applied.item<bool>());
  EXPECT_FALSE(trainer.train_step(randn({4, 3}), full({4, 2}, 1e30)).applied.item<bool>());
  EXPECT_TRUE(matches(state(model), weights));
  EXPECT_TRUE(matches(state(optimizer), moments));
}

TEST_P(Fit, NorDoesOneOfASingleSample) {
  const nn::MixtureOfExperts model(96, 20, {.width = 16});
  const Trainer trainer(model, data::sample_loss, optim::AdamW(model.parameters()),
                        {.compile = compiled()});
  data::LocalSample sample = data::synthetic_samples(1)[0];
  trainer.train_step(sample);
  const TensorMap weights = state(model);
  sample.labels[19] = 1e30F;
  EXPECT_FALSE(trainer.train_step(sample).applied.item<bool>());
  EXPECT_TRUE(matches(state(model), weights));
}

TEST_P(Fit, TheCheckOfGradientsCanBeTurnedOff) {
  for (const bool checks : {false, true}) {
    const Variable w(scalar(0.0F));
    const Trainer trainer([&](const Tensor& x) { return sqrt(w) * x; }, mse_loss, optim::SGD({w}),
                          {.compile = compiled(), .require_finite_gradients = checks});
    EXPECT_EQ(trainer.train_step(ones({1}), ones({1})).applied.item<bool>(), !checks);
    EXPECT_EQ(w.item<float>(), checks ? 0 : kInf);
  }
}

TEST_P(Fit, AccumulationWeighsBatchesByTheirRows) {
  const Slope slope;
  const Trainer trainer = slope.trainer({.compile = compiled(), .accumulate = 3});
  trainer.train_step(floats({1, 2, 3}), zeros({}));
  trainer.train_step(floats({kNan}), zeros({}));
  EXPECT_TRUE(near(slope.w, {0}));
  trainer.train_step(floats({10}), zeros({}));
  EXPECT_TRUE(near(slope.w, {-4}));
}

TEST_P(Fit, TheScheduleAndThePenaltyApply) {
  const Slope slope;
  const Trainer trainer = slope.trainer({.compile = compiled(),
                                         .schedule = optim::step_decay(1, 0.5),
                                         .penalty = [&](const Tensor&) { return 3 * slope.w; }});
  for (int i = 0; i < 3; ++i) trainer.train_step(ones({1}), zeros({}));
  EXPECT_TRUE(near(slope.w, {-4 * (1 + 0.5 + 0.25)}));
}

TEST_P(Fit, ScoresAreMeansOverRowsAndSkippedStepsAreCounted) {
  const Slope slope;
  const data::Loader batches(data::TensorDataset(floats({1, 3, kNan, 0, 4}), zeros({5})),
                             {.batch = 2});
  const data::Loader test(data::TensorDataset(floats({1, 1, 4}), zeros({3})), {.batch = 2});
  std::vector<bool> applied;
  const FitResult result =
      slope.trainer({.compile = compiled()})
          .fit(batches,
               {.test = test,
                .metrics = {{"twice", [](const Tensor& y, const Tensor&) { return 2 * mean(y); }}},
                .on_step = [&](FitEvent& event) { applied.push_back(event.applied); }});
  EXPECT_EQ(applied, std::vector({true, false, true}));
  EXPECT_EQ(result.skipped_steps, 1);
  // The steps have losses 0 and -8, and leave w at -6.
  const Scores expected = {{"train_loss", -8.0 / 3}, {"test_loss", -12}, {"test_twice", -24}};
  EXPECT_EQ(result.history.at(0).scores, expected);
}

TEST_P(Fit, EvaluationIsInEvalModeAndLeavesTheModeAsItWas) {
  const Experiment run(compiled());
  const TensorMap before = state(run.model);
  const Tensor output = run.trainer.predict(run.x);
  EXPECT_TRUE(run.model.is_training());
  EXPECT_TRUE(matches(state(run.model), before));
  run.model.eval();
  EXPECT_TRUE(matches(output, run.model(run.x), 1e-6));
}

TEST_P(Fit, StopsEarlyAndGoesBackToTheBestEpoch) {
  const Variable w(scalar(0.0F));
  // Each epoch adds 1 to w, and the test rows want 2.
  const Trainer trainer([&](const Tensor& x) { return w * x; }, l1_loss,
                        optim::SGD({w}, {.learning_rate = 1}), {.compile = compiled()});
  const auto wanting = [](double y) {
    return data::Loader(data::TensorDataset(ones({1}), full({1}, y)));
  };
  const FitResult result =
      trainer.fit(wanting(100), {.epochs = 50, .test = wanting(2), .patience = 3});
  EXPECT_TRUE(result.stopped_early);
  EXPECT_EQ(result.history.size(), 5);
  EXPECT_EQ(result.best_epoch, 2);
  EXPECT_TRUE(near(w, {2}));
}

TEST_P(Fit, ResumesFromAnyStepWithTheSameBits) {
  const Experiment unbroken(compiled());
  const FitResult expected = unbroken.fit({.epochs = 3, .patience = 5});
  for (const int last : {1, 5, 8, 15}) {
    const auto path = temp_path(std::to_string(last));
    const FitOptions options{.epochs = 3, .patience = 5, .checkpoint = path, .resume = true};
    FitOptions stopping = options;
    stopping.on_step = [&](FitEvent& event) { event.stop = event.result.steps == last; };
    EXPECT_TRUE(Experiment(compiled()).fit(stopping).stopped_by_callback);

    const Experiment resumed(compiled());
    const FitResult result = resumed.fit(options);
    EXPECT_EQ(result.resumed_from_step, last);
    EXPECT_TRUE(matches(state(resumed.model), state(unbroken.model)));
    for (int epoch = 0; epoch < 3; ++epoch)
      EXPECT_EQ(result.history.at(epoch).scores, expected.history.at(epoch).scores);
  }
}

TEST(Checkpoint, IsWrittenEachEpochAndOnAnInterval) {
  for (const auto& [seconds, expected] : {std::pair(1e9, 2), {0, 10}}) {
    int written = 0;
    Experiment(true).fit({.epochs = 2,
                          .checkpoint = temp_path("checkpoint"),
                          .checkpoint_seconds = seconds,
                          .overwrite = true,
                          .on_checkpoint = [&](FitEvent&) { ++written; }});
    EXPECT_EQ(written, expected);
  }
}

TEST(Checkpoint, OfAnotherRunListsWhatDiffersAndChangesNothing) {
  const auto path = temp_path("checkpoint");
  Experiment(true).fit({.checkpoint = path, .settings = {{"colour", "red"}}});
  const std::string saved = read_text(path);

  const Experiment other(true, /*width=*/7);
  const TensorMap before = state(other.model);
  EXPECT_ERROR(other.fit({.checkpoint = path, .resume = true, .settings = {{"colour", "blue"}}}),
               kFile, "checkpoint: ", "colour was red and is now blue",
               "\"model.0.weight\" is f32[6,3], expected f32[7,3]");
  EXPECT_TRUE(matches(state(other.model), before));
  EXPECT_EQ(read_text(path), saved);

  write_text("checkpoint", replaced(saved, R"(\"version\":2)", R"(\"version\":3)"));
  EXPECT_ERROR(other.fit({.checkpoint = path, .resume = true}), kFile, "version 3 is newer");
  save_tensors(before, path);
  EXPECT_ERROR(other.fit({.checkpoint = path, .resume = true}), kFile, "not a checkpoint");
}

// Each file was saved by this fit after its first step, in the middle of an accumulation.
TEST(Checkpoint, OfEveryVersionResumes) {
  for (const std::string version : {"1", "2"}) {
    const auto path = write_text(
        version, read_text("tests/golden/version_" + version + "/accumulating.safetensors"));
    const Variable w(zeros({2}));
    const optim::SGD optimizer({w}, {.learning_rate = 1});
    const Trainer trainer([&](const Tensor& x) { return x * w; }, mse_loss, optimizer,
                          {.accumulate = 2, .schedule = optim::warmup(4)});
    const data::TensorDataset rows(ones({4, 1}), reshape(arange(1, 9, DType::kF32), {4, 2}));
    const FitResult result =
        trainer.fit(data::Loader(rows, {.batch = 2}), {.checkpoint = path, .resume = true});
    EXPECT_EQ(result.resumed_from_step, 1);
    // Half of minus the gradient, which is a quarter of each column's sum.
    EXPECT_TRUE(near(w, {2, 2.5}, 1e-6)) << version;
    EXPECT_NEAR(result.history.at(0).scores.at("train_loss"), 204.0 / 8, 1e-5) << version;
    EXPECT_EQ(optimizer.learning_rate_factor(), 1);
  }
}

TEST(Checkpoint, InAMissingFolderIsRefusedBeforeAnyStep) {
  const nn::Linear model(1, 1);
  const Trainer trainer(model, l1_loss, optim::SGD(model.parameters()));
  const data::Loader batches(data::TensorDataset(ones({1, 1}), ones({1, 1})));
  EXPECT_ERROR(trainer.fit(batches, {.checkpoint = temp_path("absent/run")}), kFile, "absent: ");
  EXPECT_EQ(trainer.steps(), 0);
}

TEST(Checkpoint, PatienceThatAResumeTurnsOnCountsFromThere) {
  const Variable w(scalar(0.0F));
  const Trainer trainer([&](const Tensor& x) { return w * x; }, l1_loss,
                        optim::SGD({w}, {.learning_rate = 1}));
  const data::Loader far(data::TensorDataset(ones({1}), full({1}, 100.0)));
  FitOptions options{.epochs = 3, .test = far, .checkpoint = temp_path("run"), .resume = true};
  trainer.fit(far, options);
  options.epochs = 5;
  options.patience = 2;
  EXPECT_FALSE(trainer.fit(far, options).stopped_early);
  EXPECT_TRUE(near(w, {5}));
}

TEST(Accumulation, KeepsTheGradientOfABranchThatOnlyAnEarlierStepTook) {
  const Variable left(scalar(0.0F));
  const Variable right(scalar(0.0F));
  const Trainer trainer([&](const Tensor& x) { return (x.item<float>() > 0 ? right : left) * x; },
                        [](const Tensor& output, const Tensor&) { return mean(output); },
                        optim::SGD({left, right}, {.learning_rate = 1}),
                        {.compile = false, .accumulate = 2});
  trainer.train_step(floats({-4}), zeros({}));
  trainer.train_step(floats({6}), zeros({}));
  EXPECT_TRUE(near(stack({left, right}), {2, -3}));
}

TEST_P(Fit, ASkippedStepUndoesWhatACompiledForwardAssigned) {
  const nn::Sequential model{nn::Linear(3, 2), nn::BatchNorm(2)};
  const Variable calls(scalar(0), {.trainable = false});
  const auto count = compile([&] { calls.assign(calls + 1); });
  const auto forward = [&](const Tensor& x) {
    count();
    return model(x);
  };
  const Trainer trainer(forward, mse_loss, optim::SGD(model.parameters()), {.compile = compiled()});
  trainer.train_step(randn({4, 3}), ones({4, 2}));
  trainer.train_step(full({4, 3}, kNan), ones({4, 2}));
  EXPECT_TRUE(near(calls, {1}));
}

}  // namespace
}  // namespace reel
