// Maps, optionals, structs and real numbers, as arguments and as batches.

#include <unordered_map>

#include "tests/support.h"

namespace reel {
namespace {

struct Inner {
  Tensor a;
  std::optional<Tensor> b;
};

struct Outer {
  Inner inner;
  std::map<std::string, Tensor> named;
  Tensor unset = {};
  int count = 0;
  std::string label = {};
};

Outer example(float a) { return {{floats({a}), floats({2})}, {{"k", floats({3})}}, {}, 4, "x"}; }

Tensor product_of(const Outer& x) {
  return sum(x.inner.a * x.inner.b.value_or(floats({1})) * x.named.at("k")) * x.count;
}

TEST(Structures, PassThroughACompiledFunctionBothWays) {
  const auto f = compile([](Outer x) {
    x.named[x.label] = product_of(x);
    return x;
  });
  EXPECT_TRUE(near(f(example(1)).named.at("x"), {24}));
  Outer result = f(example(5));
  EXPECT_TRUE(near(result.named.at("x"), {120}));
  EXPECT_FALSE(result.unset.defined());
  EXPECT_EQ(f.misses(), 1);
  result.inner.b.reset();
  result.label = "y";
  EXPECT_TRUE(near(f(result).named.at("y"), {60}));
  EXPECT_FALSE(f(result).inner.b.has_value());
  EXPECT_EQ(f.misses(), 2);
}

TEST(Structures, AHashTablesOrderMakesNoDifference) {
  using Table = std::unordered_map<int, Tensor>;
  const auto f = compile([](const Table& x) { return x.at(1) - x.at(2); });
  EXPECT_TRUE(near(f({{1, scalar(5)}, {2, scalar(3)}}), {2}));
  EXPECT_TRUE(near(f({{2, scalar(5)}, {1, scalar(3)}}), {-2}));
  EXPECT_EQ(f.misses(), 1);
}

TEST(Structures, AreDifferentiatedMappedAndCarried) {
  const Outer slopes = grad(product_of)(example(5));
  EXPECT_TRUE(
      near(concat({slopes.inner.a, slopes.inner.b.value_or(Tensor()), slopes.named.at("k")}),
           {24, 60, 40}));
  const auto swapped = [](const Inner& x) { return Inner{x.b.value_or(x.a), x.a + 1}; };
  const Inner both{floats({1, 2}), floats({10, 20})};
  EXPECT_TRUE(near(vmap(swapped)(both).a, {10, 20}));
  EXPECT_TRUE(near(repeat_n(4, swapped, both).a, {3, 4}));
  EXPECT_ERROR(grad([](double x) { return scalar(x); })(2.0), kInvalidArgument, "scalar()");
}

TEST(RealArguments, ForATensorNeedNoNewTrace) {
  int traces = 0;
  const auto f = compile(
      [&](const Tensor& x, const Tensor& rate) {
        ++traces;
        return x * (1 - rate);
      },
      {.audit = Audit::kNever});
  for (const double rate : {0.5, 0.25, 2.0})
    EXPECT_TRUE(near(f(floats({4}), rate), {4 - 4 * rate}));
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(f(ones({1}, widest_real()), 0.1F).dtype(), widest_real());
}

TEST(RealArguments, ForADoubleKeepThePlan) {
  const auto scaled = compile([](const Tensor& x, float by) { return x * by + 3; });
  const auto mixed =
      compile([](const Tensor& x, double t) { return std::pair(x * (1 - t) + t, 2 * t); });
  for (int i = 0; i < 40; ++i) {
    const double t = i / 8.0;
    EXPECT_TRUE(near(scaled(floats({4}), static_cast<float>(t)), {4 * t + 3}));
    const auto [value, twice] = mixed(floats({4}), t);
    EXPECT_TRUE(near(value, {4 - 3 * t}));
    EXPECT_EQ(twice, 2 * t);
  }
  EXPECT_EQ(scaled.misses(), 1);
  EXPECT_EQ(mixed.misses(), 2);
}

TEST(RealArguments, ThatCppBranchesOnAreStillRight) {
  const auto f = compile([](const Tensor& x, double t) { return t > 1 ? x + t : exp(x * 0) * t; });
  for (const double t : {0.5, 2.0, 0.25, 3.0, -0.0})
    EXPECT_TRUE(near(f(floats({4}), t), {t > 1 ? 4 + t : t}));
  EXPECT_EQ(f.misses(), 2);
}

// What a policy sees, what it gives, and what it should have given.
struct Seen {
  Tensor position;
  Tensor speed;
};
struct Given {
  Tensor action;
  Tensor value;
};
using Wanted = std::map<std::string, Tensor>;

struct Policy : nn::Module {
  Variable gain = register_parameter("gain", floats({1, 1}));
  Given operator()(const Seen& seen) const {
    return {gain[0] * seen.position, gain[1] * seen.speed};
  }
};

Tensor policy_loss(const Given& given, const Wanted& wanted) {
  return mse_loss(given.action, wanted.at("action")) + mse_loss(given.value, wanted.at("value"));
}

auto rollouts() {
  const Tensor x = floats({1, 2, -1, -2});
  return data::TensorDatasetOf(Seen{x, -x}, Wanted{{"action", 3 * x}, {"value", 2 * x}});
}

class StructuredBatches : public BothModes {};
RUN_IN_BOTH_MODES(StructuredBatches);

TEST_P(StructuredBatches, FitEvaluateAndPredict) {
  const Policy model;
  const Trainer trainer(
      model, policy_loss, optim::SGD(model.parameters(), {.learning_rate = 0.1}),
      {.compile = compiled(), .penalty = [](const Seen& seen) { return 0 * sum(seen.speed); }});
  const data::Loader loader(rollouts(), {.batch = 3, .shuffle = true});
  const auto value_error = [](const Given& given, const Wanted& wanted) {
    return l1_loss(given.value, wanted.at("value"));
  };
  // Each gain is off by 2 and by 3, and the rows' mean square is 2.5.
  EXPECT_NEAR(trainer.evaluate(loader).at("loss"), 32.5, 1e-5);
  EXPECT_NEAR(trainer.evaluate(loader, {{"error", value_error}}).at("error"), 4.5, 1e-5);
  trainer.fit(loader, {.epochs = 20, .progress = false});
  EXPECT_TRUE(near(trainer.predict<Given>(Seen{floats({1}), floats({1})}).value, {-2}, 1e-4));
  for (const auto& [seen, wanted] : loader.of<Seen, Wanted>())
    EXPECT_TRUE(near(trainer.train_step(seen, wanted).loss, {0}, 1e-6));
}

TEST_P(StructuredBatches, AForwardOfSeveralTensorsTakesATupleAndALossMayNeedNoTarget) {
  const Variable w(scalar(0.0F));
  const Trainer trainer([&](const Tensor& a, const Tensor& b) { return w * a - b; },
                        [](const Tensor& error, std::tuple<>) { return mean(square(error)); },
                        optim::SGD({w}, {.learning_rate = 0.5}), {.compile = compiled()});
  trainer.train_step(std::tuple(floats({1}), floats({7})), std::tuple());
  EXPECT_TRUE(near(w, {7}));
}

TEST_P(StructuredBatches, MayBeOptionalOrLeaveOutParametersThatHaveDefaults) {
  using Maybe = std::optional<Tensor>;
  const nn::EmbeddingBag bags(2, 1, {.mode = nn::BagMode::kSum});
  bags.weight().assign(tensor<float>({1, 10}, {2, 1}));
  const auto loss = [](const Tensor& output, const Maybe& by) {
    return sum(by ? output * *by : output);
  };
  const Trainer trainer(bags, loss, optim::SGD(bags.parameters(), {.learning_rate = 0}),
                        {.compile = compiled()});
  EXPECT_TRUE(near(trainer.train_step(tensor<int>({{0, 1}}), scalar(3.0F)).loss, {33}));
  EXPECT_TRUE(near(trainer.train_step(std::tuple(ints({0, 1}), ints({0})), Maybe()).loss, {11}));
  const std::tuple weighted(ints({0, 1}), ints({0}), floats({2, 1}));
  EXPECT_TRUE(near(trainer.train_step(weighted, Maybe(scalar(2.0F))).loss, {24}));
}

TEST(StructuredBatch, OfTheWrongTypeIsNamed) {
  const Policy model;
  const Trainer trainer(model, policy_loss, optim::SGD(model.parameters()));
  const auto [seen, wanted] = rollouts().get_batch(std::vector<std::int64_t>{0});
  trainer.train_step(seen, wanted);
  EXPECT_ERROR(trainer.train_step(Given{floats({1}), floats({1})}, Wanted()), kInvalidArgument,
               "Seen", "Given");
  EXPECT_ERROR(trainer.predict(Seen{floats({1}), floats({1})}), kInvalidArgument, "predict<>()",
               "Given");
  EXPECT_ERROR(data::Loader(rollouts()).next(), kInvalidArgument, "Loader", "Seen");
  EXPECT_ERROR(data::TensorDatasetOf(Seen{ones({2}), ones({3})}, ones({2})), kShape, "[2] [3]");
}

struct Growing : data::DatasetOf<Outer, Tensor> {
  std::int64_t size() const override { return 4; }
  data::ExampleOf<Outer, Tensor> get(std::int64_t i) const override {
    Outer x = example(static_cast<float>(i));
    if (i == 2) x.named["k"] = ones({2});
    if (i == 3) ++x.count;
    return {x, scalar(static_cast<int>(i))};
  }
};

TEST(StructuredBatch, IsStackedTensorByTensor) {
  const auto batch_of = [](const std::vector<std::int64_t>& rows) {
    return data::Loader(data::SubsetOf(Growing(), rows)).next<Outer>();
  };
  EXPECT_TRUE(matches(batch_of({1, 0}).input.inner.a, tensor<float>({1, 0}, {2, 1})));
  EXPECT_EQ(batch_of({1, 0}).input.count, 4);
  EXPECT_ERROR(batch_of({0, 2}), kShape, "tensor 2 of the input of example 2", "get_batch");
  EXPECT_ERROR(batch_of({0, 3}), kInvalidArgument, "examples 0 and 3", "C++ number");
}

}  // namespace
}  // namespace reel
