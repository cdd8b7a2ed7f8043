// What a plan does once for weights that stay the same: packing, layouts and folded scales.

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;

std::vector<std::string> kernel_names(const Profiler& profiler) {
  std::vector<std::string> names;
  const Profile profile = profiler.profiles().at(0);
  names.reserve(profile.kernels.size());
  for (const KernelProfile& kernel : profile.kernels) names.push_back(kernel.name);
  return names;
}

TEST(SteadyWeights, FollowEveryWayToChangeAVariable) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Variable weight(ones({70, 300}));
  const auto predict = compile([&](In x) { return linear(x, 2 * weight); });
  const auto halve = compile([&] { weight.assign(weight / 2); });
  const Tensor x = ones({5, 300});
  const auto expect_all = [&](float value) {
    EXPECT_TRUE(matches(predict(x), full({5, 70}, value)));
  };
  expect_all(600);
  for (const float value : {300.0F, 150.0F}) {
    halve();
    expect_all(value);
  }
  weight.assign(3 * weight);
  expect_all(450);
  weight.to(DType::kF64);
  weight.to(DType::kF32);
  expect_all(450);
}

TEST(SteadyWeights, ArePackedForProductsOfEveryShape) {
  for (const DType dtype : those_on_device({DType::kF32, DType::kF64})) {
    for (const auto& [rows, depth, columns] : {std::array{3, 1, 2}, {7, 300, 131}, {130, 33, 64}}) {
      const Variable weight(randn({columns, depth}, dtype));
      const Variable bias(randn({columns}, dtype));
      const auto f = [&](In x) { return matmul(linear(x, weight, bias), weight); };
      const Tensor x = randn({rows, depth}, dtype) / depth;
      EXPECT_TRUE(matches(compile(f)(x), f(x), 1e-4));
    }
  }
}

TEST(SteadyWeights, BatchNormInEvalModeGoesIntoItsConvolution) {
  const nn::Sequential flat{nn::Conv1d(3, 4, 3), nn::BatchNorm(4)};
  const nn::Sequential square{nn::Conv2d(3, 4, 3, {.bias = false}), nn::BatchNorm(4)};
  for (const auto& [model, x] :
       {std::pair(flat, randn({2, 3, 6})), {square, randn({2, 3, 6, 6})}}) {
    const auto predict = compile([&](In image) { return model(image); });
    for (int round = 0; round < 2; ++round) {
      model.train();
      model(3 * x + 1);
      model.eval();
      const Profiler profiler;
      EXPECT_TRUE(matches(predict(x), model(x), 1e-5));
      if (default_device().is_cpu()) {
        EXPECT_EQ(kernel_names(profiler), (std::vector<std::string>{"copy", "convolution", "add"}));
      }
    }
  }
}

TEST(HalfWeights, AreReadAsTheyAreStored) {
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    // Small integers, so that every product and sum is exact in f32.
    const Tensor weight = floor(8 * rand({301, 523})) - 4;
    const Variable half(cast(weight, dtype), {.trainable = false});
    const auto uses = [](In x, In w) {
      return concat({flatten(linear(x, w, w[0][0] + zeros({301}, w.dtype()))),
                     flatten(matmul(slice(x, 1, 0, 301), w)), matmul(w, x[0])});
    };
    for (const int rows : {1, 2, 9}) {
      const Tensor x = floor(3 * rand({rows, 523})) - 1;
      const auto f = [&](In input) { return uses(input, half); };
      const Tensor expected = cast(uses(x, weight), dtype);
      EXPECT_TRUE(matches(f(cast(x, dtype)), expected));
      const Profiler profiler;
      EXPECT_TRUE(matches(compile(f)(cast(x, dtype)), expected));
      if (default_device().is_cpu() && dtype == DType::kBF16) {
        EXPECT_LT(profiler.profiles().at(0).arena_bytes, weight.size());
      }
    }
  }
}

}  // namespace
}  // namespace reel
