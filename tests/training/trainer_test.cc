
#include "tests/training/golden.h"

namespace reel {
namespace {

nn::Sequential small_model() {
  return {data::scale_features, nn::Linear(96, 24), nn::Gelu(), nn::Linear(24, 20)};
}

class Training : public BothModes {
 protected:
  static TrainerOptions options() { return {.compile = compiled()}; }

  static void expect_pytorchs_run(const std::string& name, const nn::MixtureOfExperts& model,
                                  const optim::Optimizer& optimizer) {
    const TensorMap golden = load_tensors("tests/golden/moe.safetensors");
    load_state(model, under(golden, "start/"));
    const Trainer trainer(model, data::sample_loss, optimizer, options());
    std::vector<Tensor> losses;
    std::int64_t row = 0;
    for (const std::int64_t size : golden.at("batch_sizes").to_vector<std::int64_t>()) {
      const auto batch = [&](const char* part) {
        return slice(golden.at(part), 0, row, row + size);
      };
      losses.push_back(trainer.train_step(batch("inputs"), batch("targets")).loss);
      row += size;
    }
    EXPECT_EQ(losses.size(), 20);
    EXPECT_TRUE(matches(stack(losses), golden.at("losses/" + name), 2e-6));
    EXPECT_TRUE(matches(state(model), under(golden, name + "/"), 1e-5));
  }

  const nn::MixtureOfExperts experts_{96, 20, {.width = 10, .depth = 2, .experts = 3}};
};
RUN_IN_BOTH_MODES(Training);

TEST_P(Training, AdamWMatchesPyTorchOverTwentySteps) {
  expect_pytorchs_run(
      "adamw", experts_,
      optim::AdamW(experts_.parameters(), {.learning_rate = 1e-2, .weight_decay = 0.1}));
}

TEST_P(Training, SgdMatchesPyTorchOverTwentySteps) {
  expect_pytorchs_run("sgd", experts_,
                      optim::SGD(experts_.parameters(),
                                 {.learning_rate = 1e-2, .momentum = 0.9, .weight_decay = 0.1}));
}

TEST_P(Training, EachParameterCountsItsOwnSteps) {
  const Variable early(scalar(1.0F));
  const Variable late(scalar(1.0F));
  const optim::AdamW optimizer({early, late}, {.learning_rate = 0.1, .weight_decay = 0});
  const auto step =
      in_mode([&](bool both) { optimizer.step(backward(both ? early + late : early)); });
  step(false);
  EXPECT_TRUE(near(stack({late, state(optimizer).at("1.exp_avg")}), {1, 0}));
  EXPECT_EQ(state(optimizer).at("1.step").item<int>(), 0);
  step(true);
  EXPECT_TRUE(near(stack({early, late}), {0.8, 0.9}, 1e-6));
}

TEST_P(Training, ANewLearningRateIsSeenAtOnce) {
  const Variable w(scalar(0.0F));
  const optim::SGD optimizer({w}, {.learning_rate = 1});
  const auto step = in_mode([&] { optimizer.step(backward(-w)); });
  step();
  optimizer.set_learning_rate(0.25);
  step();
  EXPECT_TRUE(near(w, {1.25}));
  EXPECT_EQ(optimizer.learning_rate(), 0.25);
}

TEST_P(Training, ResumesFromFilesWithTheSameBitsAndTheCheckpointsSettings) {
  const std::vector<data::LocalSample> samples = data::synthetic_samples(10);
  const nn::Sequential model = small_model();
  const optim::AdamW optimizer(model.parameters(), {.beta1 = 0.5, .beta2 = 0.7});
  const Trainer trainer(model, data::sample_loss, optimizer, options());
  for (const data::LocalSample& sample : samples) trainer.train_step(sample);
  save_tensors(state(model), temp_path("model"));
  save_tensors(state(optimizer), temp_path("optimizer"));

  const nn::Sequential resumed = small_model();
  const optim::AdamW other(resumed.parameters(), {.learning_rate = 1});
  const Trainer second(resumed, data::sample_loss, other, options());
  second.train_step(samples[0]);
  load_state(resumed, load_tensors(temp_path("model")));
  load_state(other, load_tensors(temp_path("optimizer")));
  for (const data::LocalSample& sample : samples)
    EXPECT_TRUE(matches(second.train_step(sample).loss, trainer.train_step(sample).loss));
  EXPECT_TRUE(matches(state(resumed), state(model)));
}

TEST_P(Training, FollowsAFrozenLayerAndAConvertedModel) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const nn::Sequential model = small_model();
  const optim::AdamW optimizer(model.parameters());
  const Trainer trainer(model, data::sample_loss, optimizer, options());
  const Tensor x = rand({4, 96});
  const Tensor y = rand({4, 20});
  trainer.train_step(x, y);

  model.parameters()[0].set_trainable(false);
  const TensorMap before = state(model);
  trainer.train_step(x, y);
  EXPECT_TRUE(matches(state(model).at("1.weight"), before.at("1.weight")));
  EXPECT_FALSE(matches(state(model).at("1.bias"), before.at("1.bias")));

  model.to(DType::kF64);
  EXPECT_TRUE(trainer.train_step(cast(x, DType::kF64), cast(y, DType::kF64)).loss.is<double>());
  EXPECT_TRUE(state(optimizer).at("1.exp_avg").is<double>());
  EXPECT_EQ(state(optimizer).at("1.step").item<int>(), 3);
}

TEST_P(Training, AHalfWeightHasF32StateEvenThroughAFile) {
  const Variable w(ones({3}, DType::kF16));
  const optim::AdamW optimizer({w}, {.learning_rate = 0.25, .weight_decay = 0});
  // In f16 the square of this gradient, and epsilon, would be 0.
  in_mode([&] { optimizer.step(backward(sum(w * 0x1p-14))); })();
  EXPECT_TRUE(matches(w, full({3}, 0.75, DType::kF16)));

  save_tensors(state(optimizer), temp_path("optimizer"));
  const optim::AdamW resumed({w});
  load_state(resumed, load_tensors(temp_path("optimizer")));
  EXPECT_TRUE(matches(state(resumed), state(optimizer)));
  EXPECT_EQ(state(resumed).at("0.exp_avg_sq").dtype(), DType::kF32);
}

TEST_P(Training, DescendsOnComplexWeights) {
  const Tensor target = make_complex(floats({3}), -4);
  const Variable a(zeros_like(target));
  const Variable b(zeros_like(target));
  const optim::SGD sgd({a}, {.learning_rate = 0.25});
  const optim::AdamW adamw({b}, {.learning_rate = 0.25});
  in_mode([&] {
    const Gradients g = backward(square(norm(a - target)) + norm(b - target));
    sgd.step(g);
    adamw.step(g);
  })();
  EXPECT_TRUE(near(concat({a, b}), {1.5, -2, 0.25, -0.25}, 1e-6));
}

TEST_P(Training, AccumulatesAndClipsComplexGradients) {
  const Variable w(make_complex(floats({0}), 0));
  const Trainer trainer(
      [&](const Tensor&) { return Tensor(w); },
      [](const Tensor& output, const Tensor& wanted) { return norm(output - wanted); },
      optim::SGD({w}, {.learning_rate = 10}),
      {.compile = compiled(), .max_gradient_norm = 0.5, .accumulate = 2});
  for (int step = 0; step < 2; ++step)
    trainer.train_step(floats({0}), make_complex(floats({3}), -4));
  EXPECT_TRUE(near(w, {3, -4}, 1e-5));
}

TEST_P(Training, TakesTheUsersOwnForwardLossAndBackward) {
  const Variable w(zeros({3, 1}));
  int backward_calls = 0;
  const auto product =
      custom_vjp([](const Tensor& x, const Tensor& weight) { return matmul(x, weight); },
                 [&](const Tensor& x, const Tensor&, const Tensor&, const Tensor& dy) {
                   ++backward_calls;
                   return std::pair(Tensor(), matmul(transpose(x), dy));
                 });
  const Trainer trainer(
      [&](const Tensor& x) { return product(x, w); },
      [](const Tensor& output, const Tensor& target) { return mean(square(output - target)); },
      optim::SGD({w}, {.learning_rate = 0.2}), options());
  const Tensor x = randn({32, 3}, Generator(1));
  for (int step = 0; step < 100; ++step)
    trainer.train_step(x, matmul(x, tensor<float>({1, -2, 3}, {3, 1})));
  EXPECT_TRUE(near(w, {1, -2, 3}, 1e-4));
  // Compiled, it runs for the trace and for each audit, of which four are early ones.
  EXPECT_GE(backward_calls, compiled() ? 5 : 100);
}

TEST_P(Training, ClipsWhenAsked) {
  const Variable w(zeros({2}));
  const Trainer trainer([&](const Tensor& x) { return w * x; },
                        [](const Tensor& output, const Tensor&) { return sum(output); },
                        optim::SGD({w}, {.learning_rate = 1}),
                        {.compile = compiled(), .max_gradient_norm = 1});
  trainer.train_step(tensor<float>({30, 40}), zeros({}));
  EXPECT_TRUE(near(w, {-0.6, -0.8}, 1e-6));
}

TEST_P(Training, LearnsTheSyntheticSamples) {
  manual_seed(0);
  const nn::Sequential model = small_model();
  const Trainer trainer(model, data::sample_loss,
                        optim::AdamW(model.parameters(), {.learning_rate = 1e-2}), options());
  trainer.fit(data::Loader(data::to_dataset(data::synthetic_samples(8010)), {.batch = 32}));
  const auto unseen = data::synthetic_samples(1000, /*seed=*/1);
  EXPECT_GT(data::outcome_accuracy(model(to_input_tensor(unseen)), to_target_tensor(unseen))
                .item<float>(),
            0.6);
}

TEST(Optimizers, ANewRateOrStateNeedsNoNewTrace) {
  const Variable w(scalar(0.0F));
  const optim::AdamW optimizer({w}, {.learning_rate = 1, .weight_decay = 0});
  const TensorMap fresh = state(optimizer);
  const auto step = compile([&] { optimizer.step(backward(-w)); });
  optimizer.set_learning_rate(0.5);
  step();
  optimizer.set_learning_rate(0.25);
  step();
  load_state(optimizer, fresh);
  step();
  EXPECT_TRUE(near(w, {1.75}, 1e-6));
  EXPECT_EQ(step.misses(), 1);
}

TEST(Optimizers, ACloneHasItsOwnStateAndTheSameParameters) {
  const Variable w(scalar(0.0F));
  const optim::SGD optimizer({w}, {.learning_rate = 1, .momentum = 0.5});
  optimizer.step(backward(-w));
  optimizer.clone().step(backward(-w));
  EXPECT_TRUE(near(stack({w, state(optimizer).at("0.momentum_buffer")}), {2.5, -1}));
}

TEST(Optimizers, RefuseBadSettings) {
  const Variable w(scalar(0.0F));
  EXPECT_ERROR(optim::AdamW(std::vector<Variable>()), kInvalidArgument, "no parameters");
  EXPECT_ERROR(optim::AdamW({w}, {.beta2 = 1}), kInvalidArgument, "beta2 is 1");
  EXPECT_ERROR(optim::SGD({w}, {.learning_rate = -1}), kInvalidArgument, "learning_rate");
  EXPECT_ERROR(optim::SGD({w}).set_learning_rate(kNan), kInvalidArgument, "nan");
}

}  // namespace
}  // namespace reel
