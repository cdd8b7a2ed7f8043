// Loops that a plan runs as machine code, against the tile functions that eager ops use.

#include <random>

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;
using List = std::vector<Tensor>;

// Widths that end in each kind of partial vector.
constexpr std::array kWidths = {1, 3, 4, 7, 8, 13, 21, 40};

Tensor with_edge_values(const Shape& shape) {
  const Tensor edges = floats({0, -0.0F, 1, -1, kInf, -kInf, kNan, 3e38F});
  return where(rand(shape) < 0.3, take(edges, randint(0, 8, shape), 0), randn(shape));
}

// It keeps many values alive at once, and reads more operands than there are registers for.
List random_cheap_ops(unsigned seed, const List& inputs) {
  std::mt19937 random(seed);
  List made = {inputs[0]};
  List flags = {inputs.back()};
  const auto any_of = [&](const List& list) { return list[random() % list.size()]; };
  for (int left = 24; left > 0; --left) {
    const Tensor a = any_of(made);
    const Tensor b = random() % 2 == 0 ? any_of(made) : inputs[random() % (inputs.size() - 1)];
    const Tensor flag = any_of(flags);
    flags.push_back(any_of({a < b, a <= b, a == b, a != b, flag & (a < 0)}));
    made.push_back(any_of({a + b, b - a, a * b, a / b, -a, abs(a), sqrt(a), relu(a), maximum(a, b),
                           minimum(b, a), where(flag, a, b), a + cast(flag, DType::kF32)}));
  }
  Tensor total = made.back();
  for (std::size_t i = made.size() / 2; i < made.size(); ++i) total = total + made[i];
  return {total, any_of(made), flags.back()};
}

TEST(MachineLoops, GiveExactlyWhatEachOpDoes) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    const std::int64_t width = kWidths[seed % kWidths.size()];
    List inputs;
    for (int i = 0; i < 12; ++i)
      inputs.push_back(
          with_edge_values(std::array<Shape, 4>{{{9, width}, {width}, {9, 1}, {}}}[i % 4]));
    inputs.push_back(rand({9, seed % 3 == 0 ? 1 : width}) < 0.5);
    const auto f = [&](const List& given) { return random_cheap_ops(seed, given); };
    const List expected = f(inputs);
    const List found = compile(f)(inputs);
    for (std::size_t i = 0; i < found.size(); ++i)
      ASSERT_TRUE(matches(found[i], expected[i])) << "seed " << seed << ", result " << i;
  }
}

// Small integers, so that every sum is exact.
TEST(MachineLoops, SumAlongEitherAxis) {
  for (const std::int64_t width : {1, 3, 4, 7, 8, 13, 21, 300, 2053}) {
    const Tensor x = randint(-4, 5, {131, width});
    const Tensor y = randint(-4, 5, {width});
    for (const Axes& axes : {Axes{0}, Axes{1}, Axes{0, 1}}) {
      const auto sums = [&](In a, In b) {
        return stack({sum(a * b, axes), sum(a + 1, axes), sum(a, axes), sum(abs(a - b), axes)});
      };
      EXPECT_TRUE(matches(compile(sums)(cast(x, DType::kF32), cast(y, DType::kF32)),
                          cast(sums(x, y), DType::kF32)))
          << width;
    }
  }
}

}  // namespace
}  // namespace reel
