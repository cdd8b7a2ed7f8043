#include <cmath>

#include "reel/core/dispatch/history.h"
#include "tests/support.h"

namespace reel {
namespace {

class Recomputing : public BothModes {};
RUN_IN_BOTH_MODES(Recomputing);

TEST_P(Recomputing, GivesTheSameGradientsDrawsAndStatistics) {
  const auto train = [&](bool recomputes) {
    manual_seed(1);
    const nn::Sequential block{nn::Linear(4, 4), nn::BatchNorm(4), nn::Gelu(), nn::Dropout(0.3)};
    const nn::Sequential model =
        recomputes
            ? nn::Sequential{checkpoint(block), checkpoint(nn::Sequential{checkpoint(block), tanh})}
            : nn::Sequential{block, block, tanh};
    const optim::SGD optimizer(block.parameters(), {.learning_rate = 0.1});
    const auto step =
        in_mode([&](const Tensor& x) { optimizer.step(backward(sum(square(model(x))))); });
    for (int i = 0; i < 3; ++i) step(randn({6, 4}));
    return state(block);
  };
  EXPECT_TRUE(matches(train(true), train(false), 1e-5));
}

TEST_P(Recomputing, ServesEveryTransform) {
  const Tensor x = floats({1, 2});
  const auto cubes =
      checkpoint([](const Tensor& t, int factor) { return sum(t * t * t) * factor; });
  const auto f = [&](const Tensor& t) { return cubes(t, 2); };
  EXPECT_TRUE(near(in_mode([&](const Tensor& t) { return grad(f)(t); })(x), {6, 24}));
  EXPECT_TRUE(near(in_mode([&](const Tensor& t) { return hessian(f)(t); })(x), {12, 0, 0, 24}));
  EXPECT_TRUE(near(in_mode([&](const Tensor& t) { return vmap(grad(f))(t); })(x), {6, 24}));
  EXPECT_TRUE(near(gradient(vmap(f), x), {6, 24}));
  EXPECT_TRUE(near(gradient(checkpoint([](const Tensor& t) { return t; }), x), {1, 1}));
}

TEST_P(Recomputing, KeepsAHandWrittenDerivative) {
  const auto doubling =
      custom_vjp([](const Tensor& t) { return t; },
                 [](const Tensor&, const Tensor&, const Tensor& d) { return 2 * d; });
  EXPECT_TRUE(near(
      gradient(checkpoint([&](const Tensor& t) { return square(doubling(3 * t)); }), floats({1})),
      {36}));
}

TEST(Checkpoint, LetsGoOfWhatLiesBetweenAndUsesTheWeightsThatItSaw) {
  const Variable w(floats({2}));
  internal::Ref<internal::TensorData> between;
  const Tensor y = checkpoint([&](const Tensor& x) {
    const Tensor product = w * x;
    between = internal::TensorAccess::data(product);
    return exp(product);
  })(floats({3}));
  EXPECT_TRUE(between->is_unshared());
  w.assign(floats({0}));
  EXPECT_TRUE(near(backward(y)[w], {3 * std::exp(6)}, 1e-5));
}

TEST(Checkpoint, ATurnOfAnEagerLoopKeepsOnlyItsCarry) {
  const Variable w(floats({2}));
  const auto body = checkpoint([&](const Tensor& x) { return sin(exp(x * w)); });
  const Tensor y = repeat_n(2, body, floats({0}));
  const auto& entry = static_cast<const internal::Entry&>(*internal::TensorAccess::origin(y));
  EXPECT_EQ(entry.op()->name, "checkpoint");
  const double grown = std::exp(2 * std::sin(1));
  EXPECT_TRUE(near(backward(y)[w], {std::cos(grown) * grown * std::sin(1)}, 1e-5));
}

TEST(Checkpoint, TakesAWeightOnceHoweverOftenItIsUsed) {
  const Variable w(floats({2}));
  const Tensor y = checkpoint([&](const Tensor& x) { return x * w * w * w; })(floats({1}));
  const auto& entry = static_cast<const internal::Entry&>(*internal::TensorAccess::origin(y));
  EXPECT_EQ(entry.inputs().size(), 2);
  EXPECT_TRUE(near(backward(y)[w], {12}));
}

TEST(Checkpoint, DifferentiatesOnlyWhatIsAskedFor) {
  const auto refusing = custom_vjp([](const Tensor& t) { return t; },
                                   [](const Tensor&, const Tensor&, const Tensor&) -> Tensor {
                                     throw std::logic_error("asked");
                                   });
  const Variable w(floats({2}));
  const auto f = checkpoint([&](const Tensor& x) { return sum(x * refusing(w)); });
  EXPECT_TRUE(near(grad(f)(floats({3})), {2}));
}

}  // namespace
}  // namespace reel
