// Mixed precision, and its loss scale.

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;

class MixedPrecision : public BothModes {
 protected:
  // The output is `x` times the weight, and the loss is that times the target.
  Trainer make_trainer(DType precision) const {
    return {[this](In x) { return matmul(x, weight_); },
            [](In output, In target) { return sum(output * target); },
            optim::SGD({weight_}, {.learning_rate = 1}),
            {.compile = compiled(), .precision = precision}};
  }

  static Tensor one(float value) { return full({1, 1}, value); }

  Variable weight_{one(1 + 0x1p-12F)};
};
RUN_IN_BOTH_MODES(MixedPrecision);

TEST_P(MixedPrecision, RoundsTheOperandsOfProductsAndKeepsTheWeights) {
  const Trainer trainer = make_trainer(DType::kBF16);
  EXPECT_TRUE(near(trainer.predict(one(1)), {1 + 0x1p-12}));
  EXPECT_TRUE(near(trainer.train_step(one(0.25F + 0x1p-14F), one(1)).loss, {0.25}));
  EXPECT_TRUE(matches(weight_, one(0.75F + 0x1p-12F)));
}

TEST_P(MixedPrecision, KeepsAGradientThatF16WouldRoundToZero) {
  weight_.assign(one(0));
  EXPECT_TRUE(make_trainer(DType::kF16).train_step(one(1), one(0x1p-28F)).applied.item<bool>());
  EXPECT_TRUE(near(weight_, {-0x1p-28}));
}

TEST_P(MixedPrecision, HalvesTheScaleUntilTheGradientsFitButNotForABadBatch) {
  weight_.assign(one(1));
  const Trainer trainer = make_trainer(DType::kF16);
  EXPECT_FALSE(trainer.train_step(one(kNan), one(8)).applied.item<bool>());
  // 8 times the first scale, 2^15, has to halve three times to fit f16.
  for (const bool fits : {false, false, false, true}) {
    const StepResult step = trainer.train_step(one(1), one(8));
    EXPECT_EQ(step.applied.item<bool>(), fits);
    EXPECT_TRUE(near(step.loss, {8}));
  }
  EXPECT_TRUE(near(weight_, {-7}));
}

TEST_P(MixedPrecision, RecoversFromAScaleThatAHalfLossCannotHold) {
  weight_.assign(one(1));
  weight_.to(DType::kF16);
  const Trainer trainer = make_trainer(DType::kF16);
  const Tensor x = cast(one(1), DType::kF16);
  // The scale doubles to 2^16 after 2,000 steps.
  std::vector<Tensor> applied(2003);
  for (Tensor& each : applied) each = trainer.train_step(x, x * 0x1p-14).applied;
  EXPECT_TRUE(applied.back().item<bool>());
}

TEST_P(MixedPrecision, TrainsEveryKindOfLayerAsF32Does) {
  const auto losses = [](DType precision) {
    manual_seed(0);
    const nn::Sequential model{nn::Conv1d(3, 6, 3), nn::BatchNorm(6),
                               nn::TransformerEncoderLayer(4, 2, {.feedforward = 8}),
                               nn::Linear(4, 1)};
    const Trainer trainer(model, mse_loss, optim::SGD(model.parameters(), {.learning_rate = 0.05}),
                          {.compile = compiled(), .accumulate = 2, .precision = precision});
    const Tensor x = randn({8, 3, 6});
    std::vector<Tensor> all(6);
    for (Tensor& loss : all) loss = trainer.train_step(x, zeros({8, 6, 1})).loss;
    return stack(all);
  };
  const Tensor expected = losses(DType::kF32);
  EXPECT_TRUE(matches(losses(DType::kBF16), expected, 2e-2));
  EXPECT_TRUE(matches(losses(DType::kF16), expected, 2e-3));
}

TEST_P(MixedPrecision, IsAHalfTypeOrF32) {
  EXPECT_ERROR(make_trainer(DType::kF64), kInvalidArgument, "precision", "f64");
}

}  // namespace
}  // namespace reel
