#include <cmath>

#include "tests/training/golden.h"

namespace reel {
namespace {

using Loss = Tensor (*)(const Tensor&, const Tensor&, Reduction);

Tensor weight() { return floats({0.5, 1, 3}); }

#define LOSS(name, function, ...)                                         \
  {#name, [](const Tensor& x, const Tensor& y, Reduction how) {           \
     return function(x, y, {__VA_ARGS__ __VA_OPT__(, ).reduction = how}); \
   }}

const std::map<std::string, Loss> kLosses = {
    LOSS(Labels, cross_entropy),
    LOSS(LabelsWithOptions, cross_entropy, .weight = weight(), .ignore_index = 1,
         .label_smoothing = 0.2),
    LOSS(LabelsOfSequences, cross_entropy),
    LOSS(Probabilities, cross_entropy),
    LOSS(ProbabilitiesWithOptions, cross_entropy, .weight = weight(), .label_smoothing = 0.2),
    LOSS(Binary, binary_cross_entropy_with_logits),
    LOSS(BinaryWithOptions, binary_cross_entropy_with_logits, .weight = weight(),
         .positive_weight = weight() + 1),
    LOSS(Mse, mse_loss),
    LOSS(L1, l1_loss),
    LOSS(Huber, huber_loss, .delta = 1.5),
    LOSS(Kl, kl_div),
    LOSS(KlOfLogs, kl_div, .log_target = true),
    LOSS(Nll, nll_loss),
    LOSS(NllWithOptions, nll_loss, .weight = weight(), .ignore_index = 1),
};

class Losses : public BothModes {};
RUN_IN_BOTH_MODES(Losses);

TEST_P(Losses, GivePyTorchsValuesAndGradients) {
  ASSERT_EQ(golden_cases("loss/").size(), kLosses.size());
  const TensorMap all = golden("loss/");
  for (const auto& loss : kLosses) {
    for (const auto& how : {std::pair("/mean/", Reduction::kMean),
                            {"/sum/", Reduction::kSum},
                            {"/none/", Reduction::kNone}}) {
      SCOPED_TRACE(loss.first + how.first);
      expect_as_recorded(
          under(all, loss.first + how.first),
          [&](const Tensors& x) { return Tensors{loss.second(x[0], x[1], how.second)}; }, {},
          compiled());
    }
  }
}

TEST_P(Losses, IgnoredRowsLeaveTheDivisorToo) {
  const auto both = in_mode([](const Tensor& x, const Tensor& y) {
    return stack({cross_entropy(x, y),
                  cross_entropy(x, y, {.weight = floats({1, 3}), .label_smoothing = 0.2})});
  });
  EXPECT_TRUE(near(both(tensor<float>({0, std::log(3.0F), 5, 1}, {2, 2}), ints({1, -100})),
                   {0.2877, 0.3051}, 1e-4));
}

TEST_P(Losses, AClassThatIsImpossibleAndUnwantedCostsNothing) {
  const Tensor logits = tensor<float>({0, -kInf, 0}, {1, 3});
  for (const Tensor& target : {ints({0}), tensor<float>({1, 0, 0}, {1, 3})}) {
    const auto loss = [&](const Tensor& x) { return cross_entropy(x, target); };
    EXPECT_TRUE(near(in_mode(loss)(logits), {std::log(2)}, 1e-6));
    EXPECT_TRUE(near(gradient(loss, logits), {-0.5, 0, 0.5}, 1e-6));
  }
  const auto divergence = in_mode([](const Tensor& x) {
    return kl_div(log_softmax(x), tensor<float>({1, 0, 0}, {1, 3}),
                  {.reduction = Reduction::kBatchMean});
  });
  EXPECT_TRUE(near(divergence(logits), {std::log(2)}, 1e-6));
}

TEST_P(Losses, BinaryCrossEntropyIsSmoothAtZeroAndExactFarFromIt) {
  const auto loss = [](const Tensor& x) {
    return binary_cross_entropy_with_logits(x, floats({1, 0, 1}), {.reduction = Reduction::kNone});
  };
  EXPECT_TRUE(near(in_mode(loss)(floats({0, 200, 200})), {std::log(2), 200, 0}, 1e-6));
  EXPECT_TRUE(near(gradient(loss, floats({0, 200, 200})), {-0.5, 1, 0}, 1e-6));
}

TEST_P(Losses, TheClassesMayBeOnTheLastAxis) {
  const Tensor logits = randn({2, 4, 3});
  const Tensor labels = tensor<int>({0, 1, 2, 0, 2, 2, 1, 0}, {2, 4});
  const auto loss = in_mode([&] { return cross_entropy(logits, labels, {.class_axis = -1}); });
  EXPECT_TRUE(matches(loss(), cross_entropy(reshape(logits, {8, 3}), flatten(labels)), 1e-6));
}

TEST_P(Losses, ALabelThatIsNoClassIsAnError) {
  const auto loss = in_mode([](const Tensor& y) { return cross_entropy(zeros({2, 3}), y); });
  EXPECT_ERROR(values(loss(ints({0, 3}))), kIndex, "3");
  EXPECT_ERROR(values(loss(ints({0, -1}))), kIndex, "3");
}

TEST(Loss, NeverBroadcastsATarget) {
  EXPECT_ERROR(mse_loss(zeros({4, 1}), zeros({4})), kShape, "mse_loss", "[4,1]", "[4]");
  EXPECT_ERROR(cross_entropy(zeros({4, 3}), ints({0})), kShape, "cross_entropy", "[4,3]", "[1]");
}

TEST(Accuracy, LeavesOutTheIgnoredLabel) {
  EXPECT_TRUE(near(accuracy(tensor<float>({1, 0, 1, 0}, {2, 2}), tensor<int>({0, -100})), {1}));
}

TEST(Accuracy, TakesLabelsOrProbabilities) {
  const Tensor logits = tensor<float>({1, 2, 4, 3, 0, 9, 1, 0}, {4, 2});
  EXPECT_TRUE(near(accuracy(logits, ints({1, 0, 0, 0})), {0.75}));
  EXPECT_TRUE(near(accuracy(logits, softmax(-logits)), {0}));
}

TEST(Accuracy, OneLogitToALabelIsRightByItsSign) {
  const Tensor logits = floats({3, -3, 3, -3});
  const Tensor column = expand_dims(logits, 1);
  for (const Tensor& target : {floats({0, 1, 0, 0}), ints({0, 1, 0, 0})}) {
    EXPECT_TRUE(near(accuracy(column, expand_dims(target, 1)), {0.25}));
    EXPECT_TRUE(near(accuracy(logits, target), {0.25}));
  }
  EXPECT_TRUE(near(accuracy(column, ints({1, 0, -100, 0})), {1}, 1e-6));
}

TEST(Accuracy, TakesAClassAxisAndRefusesALabelThatIsNoClass) {
  const Tensor logits = tensor<float>({0, 1, 0, 1, kNan, 0, 1, 0}, {2, 2, 2});
  const Tensor labels = tensor<int>({{1, 1}, {0, 9}});
  EXPECT_TRUE(
      near(accuracy(logits, labels, {.ignore_index = 9, .class_axis = -1}), {2.0 / 3}, 1e-6));
  EXPECT_ERROR(values(accuracy(logits, labels)), kIndex, "9");
}

}  // namespace
}  // namespace reel
