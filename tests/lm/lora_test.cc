// Adapters, the stored weights beneath them, and the loss over many classes.

#include "tests/support.h"

namespace reel {
namespace {

TEST(LoRA, StartsAsItsBaseAndTrainsOnlyItsFactors) {
  const nn::Linear base(6, 4);
  const nn::LoRA layer(base, {.rank = 2});
  const Tensor x = randn({3, 6});
  EXPECT_TRUE(matches(layer(x), base(x)));
  ASSERT_EQ(layer.trainable_parameters().size(), 2);
  EXPECT_EQ(layer.a().shape(), Shape({2, 6}));
  EXPECT_EQ(layer.b().shape(), Shape({4, 2}));
  EXPECT_FALSE(base.weight().trainable());
}

TEST(LoRA, AddsItsScaledChangeAndMergesIt) {
  const Tensor a = randn({4, 32});
  const Tensor b = randn({5, 4});
  const Variable bias(randn({5}));
  // Whole numbers up to 127 are the same after an activation's rounding.
  const Tensor x = where(arange(32) == 0, 127, round(randn({3, 32})));
  const Tensor weight = randn({5, 32});
  for (const StoredTensor& stored : {StoredTensor{weight},
                                     {cast(weight, DType::kBF16)},
                                     quantize(weight, Quantization::kQ4_0)}) {
    const nn::LoRA layer(nn::Linear(nn::StoredWeight(stored), bias), a, b, {.alpha = 2});
    const Tensor expected = linear(x, dequantize(stored) + matmul(b, a) / 2, bias);
    EXPECT_TRUE(matches(layer(x), expected, 1e-4));
    EXPECT_TRUE(matches(layer.merged()(x), expected, 1e-4));
  }
}

TEST(LoRA, DropsOnlyTheInputOfItsChangeAndOnlyInTraining) {
  const nn::LoRA layer(nn::Linear(3, 2), ones({1, 3}), ones({2, 1}), {.alpha = 1, .dropout = 1});
  const Tensor x = ones({1, 3});
  EXPECT_TRUE(matches(layer(x), layer.base()(x)));
  layer.eval();
  EXPECT_TRUE(matches(layer(x), layer.base()(x) + 3, 1e-6));
}

TEST(LoRA, RefusesFactorsThatDoNotSuitItsBase) {
  const nn::Linear base(3, 2);
  EXPECT_ERROR(nn::LoRA(base, ones({1, 2}), ones({3, 1})), kShape, "[rank,3]", "[2,rank]");
  EXPECT_ERROR(nn::LoRA(base, {.rank = 0}), kInvalidArgument, "LoRA");
  EXPECT_TRUE(base.weight().trainable());
}

TEST(StoredWeight, IsInACheckpointOnlyOnceItIsThawedAndNeverWritesItsSource) {
  const std::vector<float> source(12, 0.5F);
  const nn::Linear base(nn::StoredWeight({from_buffer(source.data(), {3, 4})}));
  base.to(default_device());
  const auto has_base = [&](const auto& model) {
    const Trainer trainer(model, mse_loss, optim::SGD(model.trainable_parameters()));
    trainer.fit(data::Loader(data::TensorDataset(ones({2, 4}), ones({2, 3}))),
                {.checkpoint = temp_path("checkpoint"), .overwrite = true, .progress = false});
    const TensorMap saved = load_tensors(temp_path("checkpoint"));
    return saved.contains("model.base.weight") || saved.contains("model.weight");
  };
  EXPECT_FALSE(has_base(nn::LoRA(base)));
  base.set_trainable(true);
  EXPECT_TRUE(has_base(base));
  EXPECT_LT(values(base.weight())[0], 0.5);
  EXPECT_EQ(source, std::vector<float>(12, 0.5F));
}

class LinearCrossEntropy : public BothModes {};

TEST_P(LinearCrossEntropy, IsTheCrossEntropyOfTheLogits) {
  const Tensor labels = tensor({{0, 4099, -100}, {2048, 2047, 7}});
  const std::vector<Tensor> inputs = {3 * randn({2, 3, 8}), randn({4100, 8})};
  for (const Reduction reduction : {Reduction::kMean, Reduction::kNone}) {
    const auto in_parts = [&](const std::vector<Tensor>& in) {
      return sum(square(linear_cross_entropy(in[0], {in[1]}, labels, {.reduction = reduction})));
    };
    const auto whole = [&](const std::vector<Tensor>& in) {
      return sum(square(
          cross_entropy(linear(in[0], in[1]), labels, {.class_axis = -1, .reduction = reduction})));
    };
    EXPECT_TRUE(matches(in_mode(in_parts)(inputs), whole(inputs), 1e-5));
    const std::vector<Tensor> slopes =
        in_mode([&](const std::vector<Tensor>& in) { return grad(in_parts)(in); })(inputs);
    for (const int i : {0, 1}) EXPECT_TRUE(matches(slopes[i], grad(whole)(inputs)[i], 1e-3));
  }
}

TEST_P(LinearCrossEntropy, RefusesALabelThatIsNoClass) {
  const auto loss = in_mode([](const Tensor& labels) {
    return linear_cross_entropy(ones({1, 2}), {ones({3, 2})}, labels);
  });
  EXPECT_ERROR(values(loss(ints({3}))), kIndex, "3");
  EXPECT_ERROR(values(loss(ints({-1}))), kIndex, "negative");
  EXPECT_ERROR(loss(ints({1, 2})), kShape, "the labels [2]");
}

RUN_IN_BOTH_MODES(LinearCrossEntropy);

TEST(LinearCrossEntropyPlan, NeverHoldsAllTheLogits) {
  constexpr std::int64_t kRows = 64;
  constexpr std::int64_t kClasses = 40 * 2048;
  const StoredTensor weight = quantize(ones({kClasses, 32}), Quantization::kQ4_0);
  const auto loss = [&](const Tensor& x) { return linear_cross_entropy(x, weight, arange(kRows)); };
  const Profiler profiler;
  values(compile(grad(loss))(randn({kRows, 32})));
  EXPECT_LT(profiler.profiles().at(0).arena_bytes, kRows * kClasses * sizeof(float) / 3);
}

}  // namespace
}  // namespace reel
