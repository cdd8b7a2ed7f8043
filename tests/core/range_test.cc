// Reductions and norms neither overflow nor cancel where their result can be represented.

#include <cmath>

#include "tests/edges.h"

namespace reel {
namespace {

using Range = Edges;
RUN_IN_BOTH_MODES(Range);

// Near the largest numbers, where squares overflow, and where they underflow.
const std::vector<std::pair<DType, double>> kUnits = {{DType::kF32, 8e37},
                                                      {DType::kF32, 1e19},
                                                      {DType::kF32, 1e-25},
                                                      {DType::kF64, 4e307},
                                                      {DType::kF64, 1e-200}};

Tensor in_units(std::initializer_list<double> numbers, DType dtype, double unit) {
  return cast(tensor(numbers).to(Device::cpu()) * unit, dtype).to(default_device());
}

// On the CPU, which has f64 wherever the tests run.
Tensor per_unit(const Tensor& x, double unit) {
  return cast(x.to(Device::cpu()), DType::kF64) / unit;
}

TEST_P(Range, MeansNormsAndDeviationsHoldAtEveryScale) {
  const Function f = [](In x) {
    return stack({mean(x[0]), norm(x[0]), norm(x[0], {.order = 3}), norm(x[0], {.order = -1}),
                  stddev(x[1])});
  };
  for (const auto& [dtype, unit] : kUnits) {
    if (!device_has(dtype)) continue;
    const Tensor result =
        run(f, {in_units({2, 2, 1}, dtype, unit), in_units({4, -4, 4, -4}, dtype, unit)});
    EXPECT_TRUE(near(per_unit(result, unit), {5.0 / 3, 3, std::cbrt(17.0), 0.5, 4}, 1e-5)) << unit;
  }
  const Function others = [](In x) { return stack({norm(x[0], {.order = 100}), var(x[1])}); };
  EXPECT_TRUE(
      near(run(others, {floats({10, 1}), lengthened(floats({1e19, -1e19}))}), {10, 1e38}, 1e-5));
}

TEST_P(Range, TheGradientOfANormIsTheDirectionAtEveryScale) {
  for (const float unit : {1e19F, 1e-10F, 1e-25F}) {
    EXPECT_TRUE(near(gradient([](const Tensor& x) { return norm(x); }, floats({3, 4}) * unit),
                     {0.6, 0.8}, 1e-5));
  }
}

TEST_P(Range, EqualElementsHaveNoSpread) {
  const nn::BatchNorm batch_norm(1);
  const nn::GroupNorm group_norm(1, 1);
  const Function f = [&](In x) {
    return concat({layer_norm(x[0]), flatten(batch_norm(expand_dims(x[0], 1))),
                   flatten(group_norm(reshape(x[0], {1, 1, -1}))), stack({var(x[0])})});
  };
  for (const double value : {101325.3, 0.1, -3e38}) {
    for (const int count : {100, 9001})
      EXPECT_TRUE(near(max(abs(run(f, {full({count}, value)}))), {0})) << value;
  }
}

TEST_P(Range, NormalisingLayersHoldAtEveryScale) {
  const double rms = std::sqrt(12.5);
  for (const auto& [dtype, unit] : kUnits) {
    if (!device_has(dtype)) continue;
    const nn::RMSNorm rms_norm(2, {.epsilon = 0});
    const nn::BatchNorm batch_norm(1, {.epsilon = 0});
    rms_norm.to(dtype);
    batch_norm.to(dtype);
    const Function f = [&](In x) {
      return concat(
          {layer_norm(x[0], {}, {}, 0), flatten(batch_norm(expand_dims(x[0], 1))), rms_norm(x[0])});
    };
    EXPECT_TRUE(
        near(run(f, {in_units({3, -4}, dtype, unit)}), {1, -1, 1, -1, 3 / rms, -4 / rms}, 1e-5))
        << unit;
  }
}

TEST_P(Range, TheGradientOfLayerNormShrinksAsItsInputGrows) {
  // At [1, 0, -1] the first output has the slopes [1, -2, 1] / 6 over the deviation.
  const double slope = 1 / (6 * std::sqrt(2.0 / 3));
  const auto first = [](const Tensor& x) { return layer_norm(x)[0]; };
  EXPECT_TRUE(near(per_unit(gradient(first, floats({1e25, 0, -1e25})), 1e-25),
                   {slope, -2 * slope, slope}, 1e-5));
}

TEST_P(Range, ClippingKeepsTheDirectionAtEveryScale) {
  for (const double unit : {1e19, 8e37}) {
    const Variable a(zeros({1}));
    const Variable b(zeros({1}));
    const Function f = [&](In x) {
      Gradients gradients;
      gradients.set(a, x[0]);
      gradients.set(b, x[1]);
      const Gradients clipped = clip_by_norm(gradients, 1);
      return concat({clipped[a], clipped[b]});
    };
    EXPECT_TRUE(near(run(f, {full({1}, 3 * unit), full({1}, 4 * unit)}), {0.6, 0.8}, 1e-6));
  }
}

TEST_P(Range, SumsAndProductsOfBytesHaveThirtyTwoBits) {
  const Function f = [](In x) {
    return stack({sum(x[0]), prod(x[0]), cumsum(x[0])[3], cumprod(x[0])[3]});
  };
  EXPECT_TRUE(matches(run(f, {full({4}, 200, DType::kU8)}),
                      tensor<std::uint32_t>({800, 1'600'000'000, 800, 1'600'000'000})));
  EXPECT_TRUE(
      matches(run(f, {full({4}, -100, DType::kI8)}), ints({-400, 100'000'000, -400, 100'000'000})));
}

}  // namespace
}  // namespace reel
