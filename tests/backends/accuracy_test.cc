// The vector functions against the C library's, in double.

#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "reel/backends/cpu/isa.h"
#include "tests/support.h"

namespace reel {
namespace {

using internal::cpu::Isa;

// Normal floats of both signs and every exponent, and many more where the functions bend.
std::vector<float> sweep() {
  std::vector<float> points;
  for (std::uint32_t bits = 0x00800000; bits < 0x7F800000; bits += 19'997) {
    points.insert(points.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  for (int i = -100'000; i <= 100'000; ++i)
    points.insert(points.end(), {static_cast<float>(i) * 9e-4F, static_cast<float>(i) * 3e-5F});
  return points;
}

// The largest error over the sweep, in units of `allowed(exact)`.
double worst_error(Tensor (*f)(const Tensor&), double (*reference)(double),
                   double (*allowed)(double), const std::vector<float>& points = sweep()) {
  const std::vector<float> results = f(tensor(points)).to_vector<float>();
  double worst = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double exact = reference(points[i]);
    if (results[i] == static_cast<float>(exact) || (std::isnan(exact) && std::isnan(results[i])))
      continue;
    const double error = std::abs(results[i] - exact) / allowed(exact);
    worst = std::isnan(error) ? kInf : std::max(worst, error);
  }
  return worst;
}

// A subnormal result may be flushed to zero.
double ulp(double exact) {
  constexpr double kSmallest = std::numeric_limits<float>::min();
  return std::abs(exact) < kSmallest ? kSmallest : std::ldexp(1.0, std::ilogb(exact) - 23);
}

double loosely(double exact) { return std::max(1e-5 * std::abs(exact), 1e-6); }

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

TEST(Accuracy, CoreFunctionsAreWithinFourUlp) {
  EXPECT_LE(worst_error(exp, std::exp, ulp), 4);
  EXPECT_LE(worst_error(log, std::log, ulp), 4);
  EXPECT_LE(worst_error(tanh, std::tanh, ulp), 4);
  EXPECT_LE(worst_error(sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, ulp), 4);
}

TEST(Accuracy, SinAndCosAreWithinFourUlpEvenBesideTheirZeros) {
  std::vector<float> points = sweep();
  for (int quarter = 1; quarter * std::numbers::pi / 2 < 39'000; ++quarter) {
    const auto nearest = static_cast<float>(quarter * std::numbers::pi / 2);
    points.insert(points.end(),
                  {std::nextafter(nearest, 0.0F), nearest, std::nextafter(nearest, kInf)});
  }
  EXPECT_LE(worst_error(sin, std::sin, ulp, points), 4);
  EXPECT_LE(worst_error(cos, std::cos, ulp, points), 4);
}

TEST(Accuracy, TheCLibrarysFunctionsAreWithinTheirBound) {
  struct Pair {
    const char* name;
    Tensor (*f)(const Tensor&);
    double (*reference)(double);
  };
  for (const auto& [name, f, reference] :
       std::initializer_list<Pair>{{"expm1", expm1, std::expm1},
                                   {"log1p", log1p, std::log1p},
                                   {"exp2", exp2, std::exp2},
                                   {"log2", log2, std::log2},
                                   {"log10", log10, std::log10},
                                   {"tan", tan, std::tan},
                                   {"asin", asin, std::asin},
                                   {"acos", acos, std::acos},
                                   {"atan", atan, std::atan},
                                   {"sinh", sinh, std::sinh},
                                   {"cosh", cosh, std::cosh},
                                   {"asinh", asinh, std::asinh},
                                   {"acosh", acosh, std::acosh},
                                   {"atanh", atanh, std::atanh}}) {
    EXPECT_LE(worst_error(f, reference, loosely), 1) << name;
  }
}

TEST(Accuracy, OtherFunctionsAreWithinTheirBound) {
  EXPECT_LE(worst_error(erf, std::erf, loosely), 1);
  EXPECT_LE(worst_error(
                softplus, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }, loosely),
            1);
  EXPECT_LE(worst_error(silu, [](double x) { return x / (1 + std::exp(-x)); }, loosely), 1);
  EXPECT_LE(worst_error(gelu, [](double x) { return x * normal_cdf(x); }, loosely), 1);
  EXPECT_LE(
      worst_error(
          [](const Tensor& x) { return grad([](const Tensor& t) { return sum(gelu(t)); })(x); },
          [](double x) {
            return normal_cdf(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
          },
          loosely),
      1);
}

TEST(InstructionSet, IsTheMachinesBestUnlessLowered) {
  Isa best =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? Isa::kAvx2 : Isa::kBaseline;
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) best = Isa::kAvx512;
  EXPECT_EQ(internal::cpu::choose_isa(""), best);
  EXPECT_EQ(internal::cpu::choose_isa("avx512"), best);
  EXPECT_EQ(internal::cpu::choose_isa("avx2"), std::min(best, Isa::kAvx2));
  EXPECT_EQ(internal::cpu::choose_isa("baseline"), Isa::kBaseline);
  EXPECT_ERROR(internal::cpu::choose_isa("sse9"), kInvalidArgument, "REEL_ISA", "sse9");
}

// Only the baseline has no fused multiply-add, and so loses the last bit of this product.
TEST(InstructionSet, KernelsFollowTheEnvironment) {
  const char* limit = std::getenv("REEL_ISA");
  const bool fuses = internal::cpu::choose_isa(limit != nullptr ? limit : "") != Isa::kBaseline;
  const Tensor a = broadcast_to(tensor<float>({-1, 1 + 0x1p-12F}), {4, 2});
  const Tensor b =
      contiguous(broadcast_to(tensor<float>({1 + 0x1p-11F, 1 + 0x1p-12F}, {2, 1}), {2, 4}));
  EXPECT_EQ(max(matmul(a.to(Device::cpu()), b.to(Device::cpu()))).item<float>(),
            fuses ? 0x1p-24F : 0);
}

}  // namespace
}  // namespace reel
