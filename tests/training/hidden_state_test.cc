// What a Trainer does about the modules, Generators and numbers that its functions capture.

#include "tests/support.h"

namespace reel {
namespace {

// A Trainer that is told of nothing but the optimizer's parameters.
struct Unlisted {
  Unlisted(bool compile, DType dtype)
      : trainer([this, dtype](const Tensor& x) { return forward(cast(x, dtype)); }, mse_loss,
                optim::AdamW(net.parameters(), {.learning_rate = 0.01}), {.compile = compile}) {
    net.to(dtype);
  }

  static nn::Sequential make_net() {
    manual_seed(0);
    return {nn::Linear(3, 4), nn::BatchNorm(4), nn::Dropout(0.5), nn::Linear(4, 1)};
  }

  Tensor forward(const Tensor& x) const {
    const Tensor y = cast(net(x), DType::kF32) * temperature;
    return net.is_training() ? y + randn(y.shape(), noise) : y;
  }

  FitResult fit(FitOptions options) const {
    options.progress = false;
    options.on_epoch = [this](FitEvent&) { temperature.assign(0.5 * temperature); };
    return trainer.fit(batches, options);
  }

  nn::Sequential net = make_net();
  Generator noise{7};
  Variable temperature{scalar(1.0F), {.trainable = false}};
  Tensor rows = randn({12, 3});
  data::Loader batches{data::TensorDataset(rows, sum(rows, 1, /*keepdims=*/true)),
                       {.batch = 4, .shuffle = true}};
  Trainer trainer;
};

data::Loader ones_of(std::int64_t rows) {
  return data::Loader(data::TensorDataset(ones({rows}), ones({rows})), {.batch = 1});
}

Tensor average(const Tensor& output, const Tensor& /*target*/) { return mean(output); }

class HiddenState : public BothModes {};
RUN_IN_BOTH_MODES(HiddenState);

TEST_P(HiddenState, EvaluatingChangesNothing) {
  const Unlisted run(compiled(), DType::kF32);
  const TensorMap before = state(run.net);
  const std::uint64_t draws = default_generator().position();
  run.batches.next();
  const Tensor output = run.trainer.predict(run.rows);
  const auto noisy = [](const Tensor& y, const Tensor&) { return mean(rand_like(y)); };
  run.trainer.evaluate(run.batches, {{"noise", noisy}});
  EXPECT_TRUE(run.net.is_training());
  EXPECT_TRUE(matches(state(run.net), before));
  EXPECT_EQ(run.batches.position(), (data::LoaderPosition{0, 1}));
  EXPECT_EQ(default_generator().position(), draws);
  run.net.eval();
  EXPECT_TRUE(matches(output, run.net(run.rows), 1e-6));
}

TEST_P(HiddenState, TheTrainingLoaderMayAlsoBeTheTestLoader) {
  const Unlisted alone(compiled(), DType::kF32);
  alone.fit({.epochs = 3});
  const Unlisted tested(compiled(), DType::kF32);
  tested.fit({.epochs = 3, .test = tested.batches});
  EXPECT_TRUE(matches(state(tested.net), state(alone.net)));
}

TEST_P(HiddenState, ACheckpointHoldsAllThatTheStepUses) {
  for (const DType dtype : {DType::kF32, DType::kBF16}) {
    const Unlisted unbroken(compiled(), dtype);
    unbroken.fit({.epochs = 3});
    const auto path = temp_path("checkpoint");
    Unlisted(compiled(), dtype).fit({.epochs = 2, .checkpoint = path, .overwrite = true});

    const Unlisted resumed(compiled(), dtype);
    resumed.fit({.epochs = 3, .checkpoint = path, .resume = true});
    EXPECT_TRUE(matches(state(resumed.net), state(unbroken.net)));
    EXPECT_EQ(resumed.noise.position(), 9);

    const Unlisted finished(compiled(), dtype);
    finished.fit({.epochs = 3, .checkpoint = path, .resume = true});
    EXPECT_TRUE(matches(state(finished.net), state(unbroken.net)));
    EXPECT_TRUE(near(finished.temperature, {0.125}));
  }
}

TEST_P(HiddenState, AModuleThatOnlyALambdaHoldsIsRefused) {
  const nn::Linear inner(2, 2);
  const nn::Sequential model{nn::Linear(2, 2), [&](const Tensor& x) { return x + inner(x); }};
  const TrainerOptions options{.compile = compiled()};
  const auto step = [&](const auto& forward, const std::vector<Variable>& parameters) {
    Trainer(forward, mse_loss, optim::SGD(parameters), options).train_step(eye(2), eye(2));
  };
  const auto wrapped = [&](const Tensor& x) { return model(x); };
  EXPECT_ERROR(step(model, model.parameters()), kInvalidArgument, "not registered", "freeze");
  EXPECT_ERROR(step(wrapped, model.parameters()), kInvalidArgument, "not registered");

  const Tensor before = inner.weight().value();
  step(model, inner.parameters());
  EXPECT_FALSE(matches(inner.weight(), before));
  inner.set_trainable(false);
  EXPECT_NO_THROW(step(model, model.parameters()));
}

TEST_P(HiddenState, SoIsAMemberThatWasNeverRegistered) {
  struct Forgetful : nn::Module {
    nn::Linear listed = register_module("listed", nn::Linear(2, 2));
    nn::Linear unlisted{2, 2};
    Tensor operator()(const Tensor& x) const { return unlisted(listed(x)); }
  };
  const Forgetful model;
  const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()), {.compile = compiled()});
  for (int i = 0; i < 2; ++i)
    EXPECT_ERROR(trainer.train_step(eye(2), eye(2)), kInvalidArgument, "not registered");
}

TEST_P(HiddenState, AnotherModelMayTakePartWithoutTraining) {
  const nn::Linear generator(2, 2);
  const nn::Sequential critic{nn::Linear(2, 2), tanh};
  const Trainer trainer([&](const Tensor& x) { return critic(generator(x)); }, average,
                        optim::SGD(generator.parameters()), {.compile = compiled()});
  EXPECT_TRUE(trainer.train_step(eye(2), eye(2)).applied.item<bool>());
}

TEST_P(HiddenState, FitFollowsWhatOnEpochChanges) {
  const Variable w(scalar(0.0F));
  double slope = 1;
  const Trainer trainer([&](const Tensor& x) { return slope * w * x; }, average,
                        optim::SGD({w}, {.learning_rate = 1}), {.compile = compiled()});
  const FitResult result = trainer.fit(ones_of(20), {.epochs = 3,
                                                     .test = ones_of(1),
                                                     .on_epoch = [&](FitEvent&) { slope *= 2; },
                                                     .progress = false});
  EXPECT_TRUE(near(w, {-20 * (1 + 2 + 4)}));
  EXPECT_EQ(result.history.back().scores.at("test_loss"), -4 * 140);
}

TEST(Captures, ThatOnStepChangesAreAnErrorBeforeTheEpochEnds) {
  const Variable w(scalar(0.0F));
  double slope = 1;
  const Trainer trainer([&](const Tensor& x) { return slope * w * x; }, average, optim::SGD({w}));
  const auto change = [&](FitEvent& event) { slope = event.result.steps < 18 ? 1 : 2; };
  EXPECT_ERROR(trainer.fit(ones_of(20), {.on_step = change, .progress = false}), kTrace,
               "captures has changed");
}

class Checkpoints : public testing::Test {
 protected:
  FitResult fit(FitOptions options) const {
    options.checkpoint = path_;
    options.progress = false;
    return trainer_.fit(ones_of(1), options);
  }

  const std::filesystem::path path_ = temp_path("checkpoint");
  const Variable w_{floats({0, -kInf})};
  const Trainer trainer_{[this](const Tensor& x) { return w_[0] * x; }, average,
                         optim::SGD({w_}, {.learning_rate = 1})};
};

TEST_F(Checkpoints, OneThatExistsIsReplacedOnlyWhenAsked) {
  fit({});
  const std::string saved = read_text(path_);
  EXPECT_ERROR(fit({}), kFile, "checkpoint: ", ".resume", ".overwrite");
  EXPECT_EQ(read_text(path_), saved);
  EXPECT_EQ(trainer_.steps(), 1);
  fit({.overwrite = true});
  EXPECT_TRUE(near(load_tensors(path_).at("parameter.0"), {-2, -kInf}));
}

TEST_F(Checkpoints, NoneHoldsAWeightThatHasStoppedBeingFinite) {
  const auto spoil = [&](FitEvent& event) {
    if (event.result.steps == 2) w_.assign(floats({kNan, -kInf}));
  };
  EXPECT_ERROR(fit({.epochs = 3, .on_step = spoil}), kInvalidArgument, "parameter.0", "not finite");
  EXPECT_TRUE(near(load_tensors(path_).at("parameter.0"), {-1, -kInf}));
}

TEST_F(Checkpoints, TheLastOfManyEpochsIsSaved) {
  std::vector<std::size_t> saved;
  fit({.epochs = 201,
       .on_checkpoint = [&](FitEvent& event) { saved.push_back(event.result.history.size()); }});
  EXPECT_EQ(saved.at(63), 64);
  EXPECT_EQ(saved.back(), 201);
  EXPECT_TRUE(near(load_tensors(path_).at("parameter.0"), {-201, -kInf}));
}

TEST_F(Checkpoints, PatienceThatFindsNoBestEpochIsNotRenewedByAResume) {
  const data::Loader spoilt(data::TensorDataset(full({1}, kNan), ones({1})));
  fit({.epochs = 2, .test = spoilt, .patience = 3});
  EXPECT_EQ(fit({.epochs = 9, .test = spoilt, .patience = 3, .resume = true}).history.size(), 3);
}

TEST(EarlyStopping, WatchesTheValidationRowsAndNotTheTestRows) {
  const Variable w(scalar(0.0F));
  // Each epoch adds 1 to w.
  const Trainer trainer([&](const Tensor& x) { return w * x; }, l1_loss,
                        optim::SGD({w}, {.learning_rate = 1}));
  const auto wanting = [](double y) {
    return data::Loader(data::TensorDataset(ones({1}), full({1}, y)));
  };
  const FitResult result = trainer.fit(wanting(100), {.epochs = 50,
                                                      .test = wanting(4),
                                                      .validation = wanting(2),
                                                      .patience = 3,
                                                      .progress = false});
  EXPECT_EQ(result.best_epoch, 2);
  const Scores expected = {{"train_loss", 99}, {"test_loss", 2}, {"validation_loss", 0}};
  EXPECT_EQ(result.history.at(1).scores, expected);
}

}  // namespace
}  // namespace reel
