
#include "reel/core/philox.h"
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
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    const Tensor u = rand({200'001}, Generator(1), dtype);
    EXPECT_TRUE(near(stack({mean(u), mean(square(u))}), {1.0 / 2, 1.0 / 3}, 3e-3));
    EXPECT_TRUE(min(logical_and(u >= 0, u < 1)).item<bool>());
    const Tensor n = randn({200'001}, Generator(2), dtype);
    EXPECT_TRUE(
        near(stack({mean(n), mean(square(n)), mean(square(square(n))) / 3}), {0, 1, 1}, 2e-2));
  }
  EXPECT_ERROR(rand({2}, DType::kI32), kDTypeMismatch, "rand", "i32");
}

}  // namespace
}  // namespace reel
