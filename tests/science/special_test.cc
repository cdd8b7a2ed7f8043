// The special functions over their whole range, against the C library in long double.

#include <cmath>
#include <numbers>

#include "tests/support.h"

namespace reel {
namespace {

// Each result must be within `ulps` of the exact one's size, or of `floor` if that is more.
void expect_close(Tensor (*f)(const Tensor&), long double (*exact)(long double),
                  const std::vector<double>& points, double ulps, double floor = 0) {
  for (const DType dtype : those_on_device({DType::kF32, DType::kF64})) {
    const Tensor x =
        cast(tensor(points, {std::ssize(points)}, Device::cpu()), dtype).to(default_device());
    const std::vector<double> given = values(x);
    const std::vector<double> found = values(f(x));
    for (std::size_t i = 0; i < given.size(); ++i) {
      const auto expected = static_cast<double>(exact(given[i]));
      EXPECT_NEAR(
          found[i], expected,
          ulps * (dtype == DType::kF32 ? 0x1p-23 : 0x1p-52) * std::max(std::abs(expected), floor))
          << dtype << " at " << given[i];
    }
  }
}

std::vector<double> steps(double first, double last, double step) {
  std::vector<double> points;
  for (int i = 0; first + i * step <= last; ++i) points.push_back(first + i * step);
  return points;
}

long double exact_lgamma(long double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

// The defining series, with the first terms of what is left after a great many.
long double exact_digamma(long double x) {
  constexpr int kTerms = 100'000;
  const long double far = x + kTerms;
  long double total = std::log(far) - 0.5L / far - 1 / (12 * far * far);
  for (int k = kTerms; k-- > 0;) total -= 1 / (x + k);
  return total;
}

long double exact_erfinv(long double y) {
  long double low = 0;
  long double high = 7;
  for (int i = 0; i < 200; ++i) {
    const long double middle = (low + high) / 2;
    const bool is_below =
        std::abs(y) < 0.5 ? std::erf(middle) < std::abs(y) : std::erfc(middle) > 1 - std::abs(y);
    (is_below ? low : high) = middle;
  }
  return std::copysign(low, y);
}

TEST(SpecialFunctions, Lgamma) {
  expect_close(lgamma, exact_lgamma, steps(0.01, 14, 0.07), 24);
  expect_close(lgamma, exact_lgamma, {1e-30, 0.9999, 1, 1.0001, 1.9999, 2, 2.0001, 1e5, 1e30}, 24);
  expect_close(lgamma, exact_lgamma, steps(-12.03, 0, 0.13), 24, 1);
  EXPECT_TRUE(near(lgamma(floats({0, -3, kInf, -kInf, kNan})), {kInf, kInf, kInf, kInf, kNan}));
}

TEST(SpecialFunctions, DigammaAndItsDerivatives) {
  expect_close(digamma, exact_digamma, steps(-6.035, 14, 0.29), 16, 1);
  expect_close(digamma, exact_digamma, {1e-30, 1e5, 1e30}, 8);
  EXPECT_TRUE(near(digamma(floats({0, -0.0F, -3, kInf, -kInf, kNan})),
                   {-kInf, kInf, kNan, kInf, kNan, kNan}));
  constexpr double kPiSquared = std::numbers::pi * std::numbers::pi;
  constexpr double kZetaOfThree = 1.2020569031595942854;
  const Tensor x = cast(floats({1, 0.5, -0.5}), widest_real());
  const auto slope = grad([](const Tensor& t) { return sum(digamma(t)); });
  const double tolerance = x.is<float>() ? 1e-5 : 1e-14;
  EXPECT_TRUE(near(slope(x), {kPiSquared / 6, kPiSquared / 2, kPiSquared / 2 + 4}, tolerance));
  EXPECT_TRUE(near(jvp(slope, x, ones_like(x)).second,
                   {-2 * kZetaOfThree, -14 * kZetaOfThree, 16 - 14 * kZetaOfThree}, tolerance));
}

TEST(SpecialFunctions, ErfcKeepsItsDigitsInTheTail) {
  expect_close(erfc, erfcl, steps(-5, 9, 0.037), 16);
  EXPECT_TRUE(near(erfc(floats({kInf, -kInf, kNan})), {0, 2, kNan}));
}

TEST(SpecialFunctions, Erfinv) {
  expect_close(erfinv, exact_erfinv, steps(-0.999, 0.999, 0.0111), 16, 1e-30);
  expect_close(erfinv, exact_erfinv, {1e-30, 1e-4, 0.99999, 1 - 0x1p-24}, 16);
  EXPECT_TRUE(near(erfinv(floats({0, 1, -1, 1.5, kNan})), {0, kInf, -kInf, kNan, kNan}));
}

TEST(SpecialFunctions, LogitAndXlogy) {
  const auto plain_logit = [](const Tensor& p) { return logit(p); };
  expect_close(
      plain_logit,
      [](long double p) { return p < 0.1 ? std::log(p / (1 - p)) : 2 * std::atanh(2 * p - 1); },
      {1e-30, 0.2, 0.4999, 0.5001, 0.9999}, 8);
  EXPECT_TRUE(near(logit(floats({0, 1, -1, 2, kNan})), {-kInf, kInf, kNan, kNan, kNan}));
  EXPECT_TRUE(near(grad([](const Tensor& p) { return sum(logit(p)); })(floats({0, 0.5, 1})),
                   {kInf, 4, kInf}));
  EXPECT_TRUE(near(logit(floats({0, 1}), 0.25), {-std::log(3.0), std::log(3.0)}, 1e-6));
  EXPECT_TRUE(
      near(xlogy(floats({0, 0, 0, 2, 2}), floats({0, -1, kNan, 0, 1})), {0, 0, kNan, -kInf, 0}));
  EXPECT_TRUE(
      near(grad([](const Tensor& y) { return sum(xlogy(floats({0, 3}), y)); })(floats({0, 2})),
           {0, 1.5}));
  EXPECT_ERROR(lgamma(ints({1})), kDTypeMismatch, "lgamma");
}

}  // namespace
}  // namespace reel
