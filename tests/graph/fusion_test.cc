// Loops with several results, repeated ops and memory orders, at sizes past those at which each
// begins. The expected values are those of the same ops run one by one.

#include <random>

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;
using List = std::vector<Tensor>;

// Chains and branches of cheap ops on an image, its channels' values and a number, with some sums.
List random_loops(unsigned seed, const List& inputs) {
  std::mt19937 random(seed);
  List large = {inputs[0], inputs[1]};
  const auto recent = [&] {
    return large[large.size() - 1 - random() % std::min<std::size_t>(large.size(), 3)];
  };
  List results;
  for (int left = 30; left > 0; --left) {
    const Tensor a = recent();
    const Tensor b = random() % 2 == 0 ? large[random() % large.size()] : inputs[2 + random() % 3];
    const List choices = {a + b,
                          b - a,
                          (a - b) / 2,
                          a * b,
                          -a,
                          abs(a),
                          relu(a),
                          a * a,
                          a + a,
                          tanh(a),
                          exp(-abs(a)),
                          where(inputs[1] < b, a, b),
                          where(inputs[0] < 0, b, a)};
    large.push_back(choices[random() % choices.size()]);
    if (random() % 6 == 0) large.back() = sin(large.back());
    if (random() % 8 == 0) results.push_back(large.back());
    if (random() % 4 == 0)
      results.push_back(max(large.back(), random() % 2 == 0 ? Axes{0, 2} : Axes{1}));
  }
  results.push_back(large.back());
  return results;
}

TEST(Fusion, LargeLoopsGiveWhatTheirOpsDo) {
  for (unsigned seed = 0; seed < (default_device().is_cpu() ? 40 : 4); ++seed) {
    const std::int64_t channels = std::array{3, 16, 40, 64, 125}[seed % 5];
    const Shape shape = {7, 9400 / channels + 1, channels};
    const auto image = [&] { return swapaxes(randn(shape), 1, 2); };
    const List inputs = {image(), image(), randn({channels, 1}), randn({7, 1, shape[1]}),
                         randn({})};
    // A compiled function is given dense arguments, so the layout has to be its own doing.
    const auto f = [&](const List& given) {
      List own = given;
      for (const int i : {0, 1}) own[i] = swapaxes(contiguous(swapaxes(own[i], 1, 2)), 1, 2);
      return random_loops(seed, own);
    };
    const List expected = random_loops(seed, inputs);
    const List found = compile(f)(inputs);
    for (std::size_t i = 0; i < found.size(); ++i) {
      ASSERT_TRUE(all(isclose(found[i], expected[i], 1e-5, 1e-6)).item<bool>())
          << "seed " << seed << ", result " << i;
    }
  }
}

TEST(Fusion, LongSumsAreExactOnAnyNumberOfThreads) {
  const auto sums = [](In x) { return stack({sum(x, 0), sum(2 * x, 0), sum(x * x, 0)}); };
  const Tensor x = broadcast_to(floats({1, -2, 3}), {100'001, 3});
  for (const int count : {1, 3}) {
    const Threads threads(count);
    EXPECT_TRUE(near(compile(sums)(x) / 100'001, {1, -2, 3, 2, -4, 6, 1, 4, 9}, 1e-7));
  }
}

TEST(Fusion, ALoopMayWriteOverVariablesThatItStillReads) {
  const Variable a(full({999}, 2.0F));
  const Variable b(full({999}, 3.0F));
  const auto step = compile([&] {
    const Tensor shifted = a - 1;
    const Tensor next_a = a + b;
    const Tensor next_b = shifted * b + a;
    a.assign(next_a);
    b.assign(next_b);
  });
  step();
  step();
  EXPECT_TRUE(matches(a, full({999}, 10.0F)));
  EXPECT_TRUE(matches(b, full({999}, 25.0F)));
}

TEST(Fusion, AnImageMayBeJoinedShuffledAndUpsampledInAnyMemoryOrder) {
  const Tensor weight = randn({6, 2, 1, 1});
  const auto f = [&](In x) {
    const Tensor y = conv2d(x, weight);
    const Tensor joined = pad(concat({relu(y), slice(y, 1, 2), x}, 1), {{}, {}, {1, 0}, {0, 2}});
    const Tensor shuffled = flatten(swapaxes(reshape(joined, {2, 3, 4, 4, 7}), 1, 2), 1, 2);
    return avg_pool2d(repeat(repeat(shuffled, 2, 2), 3, 3) + 1, 2, {.stride = 3});
  };
  const Tensor x = randn({2, 2, 3, 5});
  EXPECT_TRUE(matches(compile(f)(x), f(x), 1e-5));
}

}  // namespace
}  // namespace reel
