// Rules that users write, the moving average and the plateau, alone and under a Trainer.

#include "tests/training/golden.h"

namespace reel::optim {
namespace {

// It keeps the sum of the gradients, and moves by that.
Rule summing(double rate = 1) {
  return {.name = "Summing",
          .settings = {{"learning_rate", rate}},
          .slots = {{"total"}, Slot::counter("step")},
          .update = [](Update& u) {
            u.slot("step") += 1;
            u.weight -= u.learning_rate() * (u.slot("total") += u.gradient);
          }};
}

class OwnRule : public BothModes {};
RUN_IN_BOTH_MODES(OwnRule);

TEST_P(OwnRule, IsNotAskedToHandleASkippedStep) {
  const Variable w(floats({0, -0.0F}));
  const Optimizer optimizer({w}, summing());
  const auto step = in_mode([&](const Tensor& g) { return optimizer.step(backward(sum(g * w))); });
  for (const float g : {1.0F, kNan, 2.0F, kInf, 1e30F})
    EXPECT_EQ(step(floats({g, 0})).item<bool>(), g < 10);
  EXPECT_TRUE(near(w, {-4, 0}));
  EXPECT_TRUE(near(state(optimizer).at("0.total"), {3, 0}));
  EXPECT_TRUE(near(state(optimizer).at("0.step"), {2}));
}

TEST_P(OwnRule, GetsAMasterCopyOfAHalfWeight) {
  const Variable w(ones({1}, DType::kBF16));
  const Optimizer optimizer({w}, summing(0x1p-14));
  const auto step = in_mode([&] { optimizer.step(backward(sum(w))); });
  for (int i = 0; i < 31; ++i) step();
  EXPECT_TRUE(near(state(optimizer).at("0.master"), {1 - 496 * 0x1p-14}));
  EXPECT_TRUE(near(w, {1 - 0x1p-5}));
}

TEST_P(OwnRule, SharesAnOptimizerWithOtherRulesAndHasSlotsOfAnyShape) {
  const Variable a(zeros({2, 3}));
  const Variable b(zeros({}));
  const Rule by_row{.name = "ByRow",
                    .settings = {{"learning_rate", 1}, {"power", -1, Setting::kAnySign}},
                    .slots = {{"rows", [](const Tensor& w) { return ones_like(sum(w, 1, true)); }}},
                    .update = [](Update& u) {
                      u.slot("rows") += sum(u.gradient, 1, true);
                      u.weight -= u.learning_rate() * pow(u.slot("rows"), u.setting("power"));
                    }};
  const Optimizer optimizer({{{a}, by_row}, {{b}, SGDOptions{.learning_rate = 3}.rule()}});
  optimizer.set_learning_rate_factor(2);
  in_mode([&] { optimizer.step(backward(sum(a) + b)); })();
  EXPECT_TRUE(matches(a, full({2, 3}, -0.5), 1e-6));
  EXPECT_TRUE(near(b, {-6}));
}

TEST(OwnRuleThatIsWrong, IsToldWhy) {
  const Variable w(zeros({2}), {.name = "w"});
  const auto step_with = [&](const std::function<void(Rule&)>& change) {
    Rule rule = summing();
    change(rule);
    Optimizer({w}, rule).step(backward(sum(w)));
  };
  EXPECT_ERROR(step_with([](Rule& r) { r.settings[0].name = "lr"; }), kInvalidArgument,
               "learning_rate");
  EXPECT_ERROR(step_with([](Rule& r) { r.update = {}; }), kInvalidArgument, "update function");
  EXPECT_ERROR(step_with([](Rule& r) { r.slots.push_back({"master"}); }), kInvalidArgument,
               "\"master\"");
  EXPECT_ERROR(step_with([](Rule& r) { r.slots.pop_back(); }), kInvalidArgument, "Summing",
               "no slot \"step\"");
  EXPECT_ERROR(step_with([](Rule& r) { r.update = [](Update& u) { u.weight = sum(u.weight); }; }),
               kShape, "Summing", "\"w\"", "f32[2]");
  EXPECT_ERROR(Muon({w}), kShape, "\"w\"", "no matrix");
  EXPECT_TRUE(near(w, {0, 0}));
}

TEST_P(OwnRule, MuonFollowsPyTorchOnTallAndWideMatrices) {
  for (const auto& [name, options] : {std::pair("Muon", MuonOptions{.learning_rate = 0.05}),
                                      {"MuonOptions",
                                       {.learning_rate = 0.05,
                                        .weight_decay = 0,
                                        .momentum = 0.5,
                                        .nesterov = false,
                                        .iterations = 3,
                                        .match_adamw = true}}}) {
    const TensorMap record = golden("matrices/" + std::string(name) + '/');
    const Variable tall(record.at("tall"));
    const Variable wide(record.at("wide"));
    const Muon optimizer({tall, wide}, options);
    const auto step = in_mode([&] { optimizer.step(backward(sum(sin(matmul(tall, wide))))); });
    for (int i = 0; i < 4; ++i) step();
    EXPECT_TRUE(matches(tall, record.at("tall_after"), 2e-5)) << name;
    EXPECT_TRUE(matches(wide, record.at("wide_after"), 2e-5)) << name;
  }
}

TEST_P(OwnRule, TheMovingAverageFollowsPyTorchsAndCanStandInForTheWeights) {
  const TensorMap record = golden("average/");
  const Variable w(zeros({3}));
  const MovingAverage average({w}, {.decay = 0.8});
  const auto update = in_mode([&](const Tensor& holds) { average.update(holds); });
  for (const Tensor& weights : unstack(record.at("weights"))) {
    w.assign(full({3}, kNan));
    update(scalar(false));
    w.assign(weights);
    update(scalar(true));
  }
  {
    const auto in_use = average.use();
    EXPECT_TRUE(matches(w, record.at("result"), 1e-6));
  }
  EXPECT_TRUE(matches(w, record.at("weights")[-1]));
}

TEST(Plateaus, CutTheRateWhenPyTorchsDo) {
  Plateau plateau({.factor = 0.5, .patience = 1, .threshold = 0.1, .cooldown = 1, .least = 0.1});
  std::vector<double> factors;
  for (const double loss : values(golden("plateau/").at("losses")))
    factors.push_back(plateau.step(loss));
  EXPECT_TRUE(near(golden("plateau/").at("rates"), factors, 1e-12));
}

// Its test loss never falls, since the test rows' targets are the opposite of training's.
struct Session {
  FitResult fit(std::int64_t epochs, const std::string& file, std::int64_t last_step = -1) const {
    const Tensor x = reshape(arange(6.0), {6, 1}) / 6;
    return trainer.fit(
        data::Loader(data::TensorDataset(x, x + 50), {.batch = 2, .shuffle = true}),
        {.epochs = epochs,
         .test = data::Loader(data::TensorDataset(x, x - 50)),
         .checkpoint = temp_path(file),
         .resume = true,
         .on_step = [=](FitEvent& event) { event.stop = event.result.steps == last_step; },
         .progress = false,
         .plateau = PlateauOptions{.factor = 0.5, .patience = 0}});
  }

  nn::Linear model{Variable(zeros({1, 1})), Variable(zeros({1}))};
  Optimizer optimizer{model.parameters(), summing(0x1p-10)};
  MovingAverage average{model.parameters(), {.decay = 0.5}};
  Trainer trainer{model, mse_loss, optimizer, {.accumulate = 2, .average = average}};
};

TEST(Fit, ResumesAnOwnRuleAnAverageAndAPlateauToTheSameBits) {
  const Session unbroken;
  std::vector<double> rates;
  for (const EpochRecord& epoch : unbroken.fit(5, "unbroken").history)
    rates.push_back(epoch.learning_rate * 0x1p10);
  EXPECT_EQ(rates, std::vector<double>({1, 1, 0.5, 0.25, 0.125}));
  EXPECT_EQ(unbroken.optimizer.learning_rate_factor(), 1);

  Session().fit(5, "broken", /*last_step=*/10);
  const Session resumed;
  EXPECT_EQ(resumed.fit(5, "broken").resumed_from_step, 10);
  EXPECT_TRUE(matches(state(resumed.model), state(unbroken.model)));
  EXPECT_TRUE(matches(state(resumed.average), state(unbroken.average)));
  EXPECT_LT(values(state(resumed.average).at("1"))[0], values(state(resumed.model).at("bias"))[0]);
}

}  // namespace
}  // namespace reel::optim
