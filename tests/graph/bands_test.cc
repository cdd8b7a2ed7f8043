// Steps that the CPU joins and runs in bands of rows, at sizes past that at which it begins to. The
// expected values are those of the same ops run one by one.

#include <random>

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;
using List = std::vector<Tensor>;

Profile profile_of(const std::function<void()>& call) {
  const Profiler profiler;
  call();
  return profiler.profiles().at(0);
}

// Steps on matrices of one shape, some of which mix their rows and so must end a group.
List random_steps(unsigned seed, In x, In weight, In bias) {
  std::mt19937 random(seed);
  List made = {x};
  List results;
  for (int left = 12; left > 0; --left) {
    const Tensor a = made.back();
    const Tensor b = made[random() % made.size()];
    const std::int64_t half = x.size(1) / 2;
    const std::array<std::function<Tensor()>, 12> choices = {
        [&] { return linear(a, weight, bias); },
        [&] { return matmul(a, weight) + b; },
        [&] { return tanh(a) * b + bias; },
        [&] { return softmax(a) * 8; },
        [&] { return layer_norm(a, bias, bias); },
        [&] { return a - mean(b, 1, true); },
        [&] { return a - mean(b, 0, true); },
        [&] { return a / (1 + max(abs(b))); },
        [&] { return a + flip(b, 0); },
        [&] { return a + slice(b, 0, 1, 2); },
        [&] { return concat({slice(a, 1, half), slice(b, 1, 0, half)}, 1); },
        [&] { return a + reshape(transpose(b), a.shape()); }};
    made.push_back(choices[random() % choices.size()]());
    if (random() % 5 == 0) results.push_back(made.back());
    if (random() % 5 == 0) results.push_back(matmul(transpose(a), made.back()) / x.size(0));
  }
  results.push_back(made.back());
  return results;
}

TEST(Bands, GiveWhatTheirStepsDo) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const auto [rows, width] =
        std::array<std::array<int, 2>, 3>{{{4096, 32}, {1500, 72}, {6006, 24}}}[seed % 3];
    const auto f = [&](In x, In weight, In bias) { return random_steps(seed, x, weight, bias); };
    const Tensor x = randn({rows, width});
    const Tensor weight = randn({width, width}) / std::sqrt(width);
    const Tensor bias = 1 + randn({width}) / 4;
    const List expected = f(x, weight, bias);
    const List found = compile(f)(x, weight, bias);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Tensor error = max(abs(found[i] - expected[i])) / (1 + max(abs(expected[i])));
      ASSERT_LT(error.item<float>(), 1e-5) << "seed " << seed << ", result " << i;
    }
  }
}

TEST(Bands, ANormFromOrdinaryOpsIsOneKernelThatStoresNothing) {
  const auto norm = compile([](In x) {
    const Tensor centred = x - mean(x, -1, true);
    return centred * rsqrt(mean(square(centred), -1, true) + 1e-5);
  });
  const Tensor x = randn({8, 128, 512});
  const Profile profile = profile_of(
      [&] { EXPECT_TRUE(matches(norm(x), layer_norm(x, ones({512}), zeros({512})), 1e-5)); });
  EXPECT_EQ(profile.kernels.size(), 1);
  EXPECT_EQ(profile.arena_bytes, 0);
}

TEST(Bands, AGatedUnitIsOneKernel) {
  const Variable gate(randn({192, 64}) / 8);
  const Variable up(randn({192, 64}) / 8);
  const Variable down(randn({64, 192}) / 14);
  const auto f = [&](In x) { return x + linear(silu(linear(x, gate)) * linear(x, up), down); };
  const auto compiled = compile(f);
  const Tensor x = randn({512, 64});
  EXPECT_EQ(profile_of([&] { EXPECT_TRUE(matches(compiled(x), f(x), 1e-5)); }).kernels.size(), 1);
}

TEST(Bands, GradientsOfImageLayersMatchAndHaveTheSameBitsOnAnyThreads) {
  const nn::Sequential model{
      nn::Conv2d(8, 32, 1), nn::BatchNorm2d(32),
      nn::Tanh(),           nn::Conv2d(32, 32, 3, {.stride = 2, .padding = 1, .groups = 32}),
      nn::Tanh(),           nn::Conv2d(32, 8, 3)};
  const auto gradients = [&](In x) {
    List all;
    for (const auto& item : backward(mean(square(model(x))))) all.push_back(item.gradient);
    return all;
  };
  const Tensor x = randn({16, 8, 24, 24});
  const List expected = gradients(x);
  const List found = compile(gradients)(x);
  const Threads threads(5);
  const List again = compile(gradients)(x);
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(matches(found[i], expected[i], 1e-5));
    EXPECT_TRUE(matches(again[i], found[i]));
  }
}

TEST(Bands, ServeTheBodyOfALoop) {
  const nn::LSTM lstm(128, 128);
  const auto f = [&](In x) { return grad([&](In at) { return sum(square(lstm(at).output)); })(x); };
  const Tensor x = randn({32, 32, 128});
  EXPECT_TRUE(matches(compile(f)(x), f(x), 1e-5));
}

TEST(Bands, MayUpdateAVariableThatOtherRowsRead) {
  const Variable state(broadcast_to(expand_dims(arange(2048, DType::kF32), 1), {2048, 128}));
  const auto step = compile([&] {
    const Tensor before = max(state + flip(state, 0), 1, true);
    state.assign(state + before);
  });
  step();
  EXPECT_TRUE(matches(select(state, 1, 5), arange(2048, DType::kF32) + 2047));
}

TEST(Bands, ABadIndexAfterThemLeavesVariablesAsTheyWere) {
  const Variable state(ones({2048, 128}));
  const auto step = compile([&](In index) {
    const Tensor next = softmax(state + 1);
    state.assign(2 * next);
    return take(next, index, 0);
  });
  EXPECT_ERROR(step(ints({2048})), kIndex, "2048");
  EXPECT_TRUE(matches(state, ones({2048, 128})));
}

}  // namespace
}  // namespace reel
