// Conversions, scaling, and the half and complex dtypes.

#include <cmath>
#include <complex>
#include <numbers>

#include "tests/edges.h"

namespace reel {
namespace {

using namespace std::complex_literals;
using enum DType;

constexpr int kLowest = std::numeric_limits<int>::min();
constexpr int kHighest = std::numeric_limits<int>::max();
const std::vector<DType> kEveryDType = {kBool, kU8,   kI8,  kU32, kI32,       kI64,
                                        kF16,  kBF16, kF32, kF64, kComplex64, kComplex128};

Tensor complexes(std::initializer_list<std::complex<float>> list) { return tensor(list); }

RUN_IN_BOTH_MODES(Edges);

TEST_P(Edges, CastDoesEveryPair) {
  for (const DType from : those_on_device(kEveryDType)) {
    for (const DType to : those_on_device(kEveryDType)) {
      const double last = from == kBool || to == kBool ? 1 : 100;
      const Tensor x = concat({zeros({17}, from), full({18}, from == kBool ? 1 : 100, from)});
      const Tensor expected = concat({zeros({17}, to), full({18}, last, to)});
      EXPECT_TRUE(matches(run([&](In t) { return cast(t[0], to); }, {x}), expected)) << from;
    }
  }
}

TEST_P(Edges, FloatToIntegerTruncatesAndSaturates) {
  const Tensor x = floats({2.9, -2.9, 3e9, -3e9, kInf, kNan});
  expect_each([](const Tensor& t) { return cast(t, kI32); }, x,
              {2, -2, kHighest, kLowest, kHighest, 0});
  expect_each([](const Tensor& t) { return cast(t, kU8); }, x, {2, 0, 255, 0, 255, 0});
  expect_each([](const Tensor& t) { return cast(t, kBool); }, floats({0, -0.0, 0.5, kNan}),
              {0, 0, 1, 1});
  expect_each([](const Tensor& t) { return cast(t, kI8); }, ints({200, -129}), {-56, 127});
}

TEST_P(Edges, ConvertSaturatesWhereCastWraps) {
  expect_each(convert<std::int8_t>, ints({200, -129, 5}), {127, -128, 5});
  if (device_has(DType::kI64)) {
    expect_each(convert<std::uint32_t>, tensor<std::int64_t>({-1, 1L << 40}), {0, 0xFFFFFFFF});
  }
  expect_each(convert<int>, tensor<std::uint32_t>({0xFFFFFFFF}), {kHighest});
  expect_each(convert<std::uint8_t>, floats({-3, 2.9, 300, kNan}), {0, 2, 255, 0});
  if (device_has(DType::kI64)) {
    expect_each(convert<std::int64_t>, floats({1e30, -kInf}), {0x1p63, -0x1p63});
  }
  expect_each(convert<bool>, ints({0, 256}), {0, 1});
  expect_each(convert<Float16>, floats({1e6, -kInf, kNan, 0.5}), {65504, -kInf, kNan, 0.5});
  if (device_has(DType::kF64)) {
    expect_each(convert<float>, tensor<double>({-1e300}), {-std::numeric_limits<float>::max()});
  }
  EXPECT_ERROR(convert<float>(ints({1})), kDTypeMismatch, "convert", "i32", "f32");
  EXPECT_ERROR(convert<int>(scalar(true)), kDTypeMismatch, "convert", "bool", "i32");
  EXPECT_ERROR(convert<float>(complexes({1})), kDTypeMismatch, "convert", "complex64");
}

TEST_P(Edges, HalvesRoundToNearestWithTiesToEven) {
  expect_each(
      [](const Tensor& x) { return cast(x, kBF16); },
      floats({0.26914088, 1 + 0x1p-8, 1 + 0x3p-8, 3.4e38, kNan, std::bit_cast<float>(0x7F800001)}),
      {0.26953125, 1, 1 + 0x1p-6, kInf, kNan, kNan});
  expect_each([](const Tensor& x) { return cast(x, kF16); },
              floats({2049, 2051, 65519, 65520, -1e9, 0x1p-25, 0x3p-25, kNan}),
              {2048, 2052, 65504, kInf, -kInf, 0, 0x1p-23, kNan});
  // By way of f32 these two would be ties, and go down.
  if (device_has(DType::kF64)) {
    expect_each([](const Tensor& x) { return cast(x, kF16); }, tensor<double>({2049 + 0x1p-30}),
                {2050});
  }
  expect_each([](const Tensor& x) { return cast(x, kBF16); }, ints({0x1010001}), {0x1020000});
}

TEST_P(Edges, EveryF16SurvivesArithmeticSubnormalsToo) {
  std::vector<Float16> all;
  std::vector<double> expected;
  for (int bits = 0; bits < 0x7C00; ++bits) {
    all.push_back(Float16::from_bits(bits));
    expected.push_back(bits < 1024 ? std::ldexp(bits, -24)
                                   : std::ldexp(1024 + bits % 1024, bits / 1024 - 25));
    ASSERT_EQ(all.back(), expected.back());
    ASSERT_EQ(Float16(expected.back()).bits(), bits);
  }
  EXPECT_TRUE(near(run([](In x) { return x[0] * 1; }, {tensor(all)}), expected));
}

static_assert(Float16(1.5) + Float16(2) * 2 == 5.5F);

TEST_P(Edges, ANumberBesideAHalfStaysF32) {
  // As an f16, 100,000 would be infinite. As a bf16, 1.003 would be 1.
  expect_each([](const Tensor& x) { return x * 100'000; }, tensor<Float16>({0.25}), {24992});
  expect_each([](const Tensor& x) { return x * 1.003; }, tensor<BFloat16>({255}), {256});
  expect_each([](const Tensor& x) { return x < 1.003; }, tensor<BFloat16>({1}), {1});
}

TEST_P(Edges, HalvesAccumulateInF32) {
  for (const DType dtype : {kF16, kBF16}) {
    const Function totals = [](In x) {
      const Tensor places = zeros({4096}, kI32);
      const auto picked = [&](const Tensor& t) { return take(t, places); };
      return stack({sum(x[0]), dot(x[0], x[0]), cumsum(x[0])[-1], einsum("i,i", x[0], x[0]),
                    scatter_add(zeros({1}, x[0].dtype()), places, x[0], 0)[0],
                    vjp(picked, x[0][0]).second(x[0])});
    };
    EXPECT_TRUE(matches(run(totals, {ones({4096}, dtype)}), full({6}, 4096, dtype)));
  }
  EXPECT_TRUE(near(run([](In x) { return mean(x[0]); }, {full({100'000}, 1000, kF16)}), {1000}));
}

TEST_P(Edges, ScalingRoundsTheFactorToTheDType) {
  expect_each([](const Tensor& x) { return scale_real(x, 2.6); }, ints({1, -2}), {3, -6});
  expect_each([](const Tensor& x) { return scale_real(x, -2.5); }, ints({1}), {-3});
  expect_each([](const Tensor& x) { return scale_real(x, 0.1); }, tensor<bool>({true, false}),
              {1, 0});
  expect_each([](const Tensor& x) { return scale_real(x, 0); }, tensor<bool>({true}), {0});
  expect_each([](const Tensor& x) { return scale_real(x, kInf); }, floats({-1}), {-kInf});
  expect_each([](const Tensor& x) { return scale_real(x, 2); }, complexes({{1, 3}}), {2, 6});
  expect_each([](const Tensor& x) { return scale_complex(x, 2i); }, complexes({{1, 3}}), {-6, 2});
}

TEST(Scaling, FactorsHaveRankZeroAndAreChecked) {
  for (const DType dtype : those_on_device(kEveryDType))
    EXPECT_TRUE(matches(real_scale_scalar(dtype, 1), ones({}, dtype)));
  if (device_has(DType::kF64)) {
    EXPECT_TRUE(matches(complex_scale_scalar(kComplex128, 1.0 + 2i), scalar(1.0 + 2i)));
  }
  EXPECT_ERROR(scale_real(ints({1}), kNan), kInvalidArgument, "scale_real", "nan");
  EXPECT_ERROR(real_scale_scalar(kBool, kInf), kInvalidArgument, "inf", "bool");
  EXPECT_ERROR(real_scale_scalar(kU8, 255.5), kInvalidArgument, "u8", "256");
  EXPECT_ERROR(real_scale_scalar(kU32, -0.5), kInvalidArgument, "u32");
  EXPECT_ERROR(real_scale_scalar(kI64, 0x1p63), kInvalidArgument, "i64");
  EXPECT_ERROR(scale_complex(floats({1}), 1i), kInvalidArgument, "scale_complex", "f32");
}

TEST_P(Edges, ComplexFunctionsTakeCutsZerosAndHugeParts) {
  constexpr double kPi = std::numbers::pi;
  expect_each(sqrt, complexes({{-4, 0}, {-4, -0.0}, {0, 0}, {-3, 4}}), {0, 2, 0, -2, 0, 0, 1, 2});
  expect_each(log, complexes({{-1, 0}, {-1, -0.0}, {0, 0}}), {0, kPi, 0, -kPi, -kInf, 0}, 1e-7);
  expect_each(exp, complexes({{1000, 0}, {-kInf, 1}}), {kInf, 0, 0, 0});
  expect_each([](const Tensor& z) { return pow(z, 5); }, complexes({{-2, 0}, {1, 1}}),
              {-32, 0, -4, -4});
  expect_each(abs, complexes({{0x3p100, 0x4p100}}), {0x5p100});
  expect_each(operator/, complexes({{0x1p100, 0x1p100}, {1, -1}, {1, 1}}),
              complexes({{0, 0x1p100}, {0, 0}, {kInf, 0}}), {1, -1, kInf, -kInf, 0, 0});
  expect_each(pow, complexes({{0, 0}, {0, 0}}), complexes({{0, 0}, {2, 0}}), {1, 0, 0, 0});
}

TEST_P(Edges, TheComplexGradientPointsUphill) {
  const Tensor z = complexes({{3, 4}});
  EXPECT_TRUE(near(gradient([](const Tensor& t) { return square(abs(t)); }, z), {6, 8}, 1e-6));
  EXPECT_TRUE(near(gradient([](const Tensor& t) { return real(t * conj(t)); }, z), {6, 8}));
  EXPECT_TRUE(
      near(gradient([](const Tensor& t) { return real(pow(t, 1) + pow(t, 3)); }, 0 * z), {1, 0}));
  EXPECT_TRUE(near(gradient([](const Tensor& t) { return abs(t) + angle(t); }, 0 * z), {0, 0}));
}

TEST(Complex, IsRefusedWhereItHasNoMeaning) {
  const Tensor z = complexes({{3, 4}});
  EXPECT_ERROR(any(z < 1), kDTypeMismatch, "less", "complex64");
  EXPECT_ERROR(sort(z), kDTypeMismatch, "complex64");
  EXPECT_ERROR(max(z), kDTypeMismatch, "max", "complex64");
  EXPECT_ERROR(gelu(z), kDTypeMismatch, "gelu", "complex64");
  EXPECT_ERROR(floats({1}) * 1i, kDTypeMismatch, "multiply", "f32");
  EXPECT_ERROR(backward(sum(Variable(z))), kDTypeMismatch, "backward", "complex64");
}

}  // namespace
}  // namespace reel
