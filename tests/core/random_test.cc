
#include "reel/backends/cpu/kernels/philox.h"
#include "tests/support.h"

namespace reel {
namespace {

using Words = std::array<std::uint32_t, 4>;

// The known answers published with the algorithm, in Random123.
TEST(Random, PhiloxGivesThePublishedAnswers) {
  EXPECT_EQ(internal::philox({0, 0, 0, 0}, {0, 0}),
            (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(
      internal::philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Random, TheFirstDrawIsTheTopBitsOfTheFirstBlock) {
  EXPECT_TRUE(near(rand({2}, Generator(0)), {0x6627e8 * 0x1p-24, 0xe169c5 * 0x1p-24}));
}

TEST(Random, ASeedRepeatsAndADrawAdvances) {
  manual_seed(5);
  const Tensor first = randn({9});
  EXPECT_FALSE(matches(randn({9}), first));
  EXPECT_EQ(default_generator().position(), 2);
  EXPECT_TRUE(matches(randn({9}, Generator(5)), first));
  EXPECT_FALSE(matches(randn({9}, Generator(5 + (1UL << 32))), first));
}

TEST(Random, MomentsAreThoseOfTheDistributions) {
  for (const DType dtype : those_on_device({DType::kF32, DType::kF64})) {
    const Tensor u = rand({200'001}, Generator(1), dtype);
    EXPECT_TRUE(near(stack({mean(u), mean(square(u))}), {1.0 / 2, 1.0 / 3}, 3e-3));
    EXPECT_TRUE(min(logical_and(u >= 0, u < 1)).item<bool>());
    const Tensor n = randn({200'001}, Generator(2), dtype);
    EXPECT_TRUE(
        near(stack({mean(n), mean(square(n)), mean(square(square(n))) / 3}), {0, 1, 1}, 2e-2));
  }
  EXPECT_ERROR(rand({2}, DType::kI32), kDTypeMismatch, "rand", "i32");
}

Tensor shares_of(const Tensor& classes, std::int64_t count) {
  return mean(one_hot(classes, count, DType::kF32), 0);
}

TEST(Sampling, IntegersAreUniformOverAHalfOpenRange) {
  EXPECT_TRUE(
      near(shares_of(randint(-1, 2, {30'000}) + 2, 5), {0, 1 / 3.0, 1 / 3.0, 1 / 3.0, 0}, 0.01));
  const std::int64_t most = std::numeric_limits<std::int64_t>::max();
  if (device_has(DType::kI64)) {
    EXPECT_EQ(randint(most - 1, most, {}, DType::kI64).item<std::int64_t>(), most - 1);
  }
  EXPECT_TRUE(near(randint(255, 256, {1}, DType::kU8), {255}));
  EXPECT_ERROR(randint(3, 3, {1}), kInvalidArgument, "from 3 up to 3");
  EXPECT_ERROR(randint(0, 257, {1}, DType::kU8), kInvalidArgument, "u8");
  EXPECT_ERROR(randint(0, 2, {1}, DType::kF32), kDTypeMismatch, "randint");
}

TEST(Sampling, APermutationHasEachNumberOnce) {
  const Tensor order = randperm(100);
  EXPECT_TRUE(matches(sort(order), arange(100)));
  EXPECT_FALSE(matches(order, arange(100)));
  EXPECT_EQ(randperm(0).size(), 0);
  EXPECT_ERROR(randperm(-1), kInvalidArgument, "-1");
}

TEST(Sampling, ClassesFollowTheSoftmaxAndNeverHaveProbabilityZero) {
  const Tensor logits = log(floats({0.2, 0, 0.5, 0.3})) + 1000;
  const Tensor shares = shares_of(categorical(broadcast_to(logits, {30'000, 4})), 4);
  EXPECT_TRUE(near(shares, {0.2, 0, 0.5, 0.3}, 0.01));
  EXPECT_TRUE(near(shares[1], {0}));
  const Tensor certain = broadcast_to(floats({kInf, 2, kInf}), {30'000, 3});
  EXPECT_TRUE(near(shares_of(categorical(certain), 3), {0.5, 0, 0.5}, 0.01));
  const auto compiled = compile([](const Tensor& x) { return categorical(x); });
  for (const Tensor& row : {floats({1, kNan, 2}), full({3}, -kInf)}) {
    EXPECT_ERROR(values(categorical(stack({ones({3}), row}))), kIndex, "categorical", "NaN");
    EXPECT_ERROR(values(compiled(row)), kIndex, "categorical", "NaN");
  }
  EXPECT_ERROR(categorical(zeros({2, 0})), kShape, "no classes");
}

TEST(Sampling, ACompiledFunctionDrawsWhatEagerCodeDoes) {
  const auto draw = [] {
    return stack({randint(0, 99, {9}), randperm(9), categorical(zeros({9, 9}))});
  };
  const auto twice = [](const auto& f) {
    manual_seed(3);
    return stack({f(), f()});
  };
  EXPECT_TRUE(matches(twice(compile(draw)), twice(draw)));
}

}  // namespace
}  // namespace reel
