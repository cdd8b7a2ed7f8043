#include <sstream>

#include "tests/support.h"

namespace reel {
namespace {

using enum Quantization;

const Gguf& blocks() {
  static const Gguf& file = *new Gguf(load_gguf("tests/lm/golden/blocks.gguf", Device::cpu()));
  return file;
}

std::string name_of(Quantization format) { return (std::ostringstream() << format).str(); }

// What the CPU's product takes its input to be, as its documentation has it.
Tensor as_multiplied(const Tensor& x) {
  if (!x.device().is_cpu()) return x;
  const Tensor runs = reshape(x, {-1, 32});
  const Tensor step = max(abs(runs), 1, /*keepdims=*/true) / 127;
  return reshape(where(step > 0, round(runs * (1 / step)) * step, 0), x.shape());
}

// `x` times the transposed weight, in f64 on the CPU.
Tensor exact_product(const Tensor& x, const Tensor& weight) {
  const auto wide = [](const Tensor& t) { return cast(t.to(Device::cpu()), DType::kF64); };
  return cast(linear(wide(x), wide(weight)), DType::kF32);
}

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected) {
  const Tensor size = max(abs(expected));
  return matches(actual.to(Device::cpu()) / size, expected / size, 2e-5);
}

class EachFormat : public testing::TestWithParam<Quantization> {
 protected:
  // The file's three rows, repeated down and across with their blocks turned, and their values.
  static std::pair<StoredTensor, Tensor> matrix(std::int64_t rows, std::int64_t copies) {
    const auto grown = [&](const std::string& name) {
      const Tensor& three = blocks().tensors.at(name).data;
      const Tensor picks = arange(rows * copies, DType::kI32, Device::cpu());
      return reshape(take(three, (picks * picks + picks / 5) % 3, 0), {rows, -1})
          .to(default_device());
    };
    return {{grown(name_of(GetParam())), GetParam()}, grown(name_of(GetParam()) + ".values")};
  }
};

TEST_P(EachFormat, DecodesToExactlyWhatTheGgufPackageDoes) {
  const StoredTensor& stored = blocks().tensors.at(name_of(GetParam()));
  const Tensor& expected = blocks().tensors.at(name_of(GetParam()) + ".values").data;
  EXPECT_EQ(stored.format, GetParam());
  EXPECT_EQ(stored.shape(), expected.shape());
  const StoredTensor moved{stored.data.to(default_device()), GetParam()};
  EXPECT_TRUE(matches(dequantize(moved).to(Device::cpu()), expected));
  EXPECT_TRUE(matches(take_rows(moved, ints({2, 0, 2})).to(Device::cpu()),
                      take(expected, tensor({2, 0, 2}, {3}, Device::cpu()), 0)));
}

TEST_P(EachFormat, MultipliesRoundedActivations) {
  for (const auto& [count, rows, copies] : {std::tuple(1, 37, 1), {3, 2, 3}, {7, 70, 5}}) {
    const auto [weight, values] = matrix(rows, copies);
    const Tensor x = randn({count, values.size(1)}) * exp(randn({count, 1}));
    EXPECT_TRUE(is_close(linear(x, weight), exact_product(as_multiplied(x), values))) << count;
    EXPECT_TRUE(
        is_close(linear(x, weight, {}, {.round_activations = false}), exact_product(x, values)))
        << count;
  }
}

TEST_P(EachFormat, PassesAnExactGradientToTheInput) {
  const auto [weight, values] = matrix(261, 1);
  const Tensor slopes = randn({5, 261});
  const auto loss = [&, stored = weight](const Tensor& x) {
    return sum(linear(x, stored) * slopes);
  };
  EXPECT_TRUE(is_close(compile(grad(loss))(randn({5, values.size(1)})),
                       exact_product(slopes, transpose(values))));
}

TEST_P(EachFormat, ReadsBlocksAtAnyAddress) {
  const auto [weight, values] = matrix(5, 1);
  const Tensor shifted = slice(concat({zeros({1}, DType::kU8), flatten(weight.data)}), 0, 1);
  const Tensor x = randn({2, values.size(1)});
  for (const Tensor& view :
       {reshape(shifted, weight.data.shape()), flip(contiguous(flip(weight.data, 0)), 0),
        slice(concat({weight.data, full({5, 7}, 255, DType::kU8)}, 1), 1, 0, -7)}) {
    EXPECT_TRUE(matches(dequantize({view, GetParam()}), values));
    EXPECT_TRUE(matches(linear(x, {view, GetParam()}), linear(x, weight)));
  }
}

INSTANTIATE_TEST_SUITE_P(, EachFormat,
                         testing::Values(kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0, kQ2_K, kQ3_K, kQ4_K,
                                         kQ5_K, kQ6_K),
                         [](const auto& each) { return name_of(each.param); });

TEST(Quantize, WritesWhatTheGgufPackageDoes) {
  const Tensor numbers = blocks().tensors.at("numbers").data.to(default_device());
  for (const Quantization format : {kQ4_0, kQ8_0}) {
    EXPECT_TRUE(matches(quantize(numbers, format).data.to(Device::cpu()),
                        blocks().tensors.at("numbers." + name_of(format)).data))
        << format;
  }
}

TEST(Quantize, RefusesWhatBlocksCannotHold) {
  EXPECT_ERROR(quantize(ones({2, 33}), kQ8_0), kShape, "[2,33]", "multiple of 32");
  EXPECT_ERROR(quantize(ones({256}), kQ4_K), kInvalidArgument, "only reads Q4_K");
  EXPECT_ERROR(quantize(full({32}, kNan), kQ4_0), kInvalidArgument, "NaN");
  EXPECT_ERROR(quantize(full({32}, 1e9), kQ8_0), kInvalidArgument, "too large for Q8_0");
}

TEST(QuantizedProduct, TakesTheLargestCodesWithoutOverflow) {
  for (const Quantization format : {kQ4_0, kQ8_0}) {
    const StoredTensor weight =
        quantize(concat({full({1, 256}, 127.0), full({1, 256}, -127.0)}), format);
    for (const int rows : {1, 6})
      EXPECT_TRUE(matches(linear(full({rows, 256}, -2.0), weight),
                          tile(floats({-65024, 65024}), {rows, 1}), 1e-6));
  }
}

TEST(QuantizedProduct, KeepsWhatIsNotFiniteToItsOwnRowAndColumn) {
  // The second row's first unit is NaN, and follows the first row's short run in memory.
  std::vector<std::uint8_t> bytes = quantize(ones({9, 32}), kQ4_0).data.to_vector<std::uint8_t>();
  bytes[18] = bytes[19] = 0xFF;
  const StoredTensor weight{tensor(bytes, {9, 18}), kQ4_0};
  for (const int rows : {3, 8}) {
    const Tensor row = expand_dims(arange(rows), 1);
    const Tensor x =
        where(arange(32) == 5, where(row == 0, kNan, where(row == 1, kInf, ones({rows, 32}))), 1);
    EXPECT_TRUE(matches(isfinite(linear(x, weight)), (row > 1) & (arange(9) != 1)));
  }
}

TEST(QuantizedProduct, GivesTheSameBitsOnAnyNumberOfThreads) {
  const StoredTensor weight = quantize(randn({300, 2080}), kQ8_0);
  const Tensor x = randn({default_device().is_cpu() ? 250 : 9, 2080});
  const auto both = [&](int count) {
    const Threads threads(count);
    const auto [y, pull_back] = vjp([&](const Tensor& in) { return linear(in, weight); }, x);
    return concat({y, pull_back(y)}, 1);
  };
  const Tensor result = both(3);
  EXPECT_TRUE(matches(both(1), result));
  const Tensor y = slice(result, 1, 0, 300);
  EXPECT_TRUE(is_close(y, exact_product(as_multiplied(x), dequantize(weight))));
  EXPECT_TRUE(is_close(slice(result, 1, 300), exact_product(y, transpose(dequantize(weight)))));
}

TEST(QuantizedProduct, TakesEmptyOperandsAndRefusesMisfits) {
  const StoredTensor weight = quantize(ones({3, 32}), kQ8_0);
  EXPECT_EQ(linear(ones({0, 2, 32}), weight).shape(), Shape({0, 2, 3}));
  EXPECT_TRUE(matches(linear(ones({2, 0}), quantize(ones({3, 0}), kQ8_0)), zeros({2, 3})));
  EXPECT_ERROR(linear(ones({2, 64}), weight), kShape, "[2,64]", "[3,32]");
  EXPECT_ERROR(dequantize({weight.data, kQ4_K}), kShape, "whole Q4_K blocks");
  EXPECT_ERROR(dequantize({ones({34}), kQ8_0}), kDTypeMismatch, "u8");
  EXPECT_ERROR(values(take_rows(weight, ints({3}))), kIndex, "3");
  EXPECT_ERROR(values(take_rows(weight, ints({-1}))), kIndex, "negative");
}

TEST(StoredFloats, KeepTheirInfinitiesAndNans) {
  const Tensor weight =
      cast(broadcast_to(reshape(floats({kInf, -kInf, kNan, 1}), {4, 1}), {4, 32}), DType::kF16);
  for (const int rows : {1, 8}) {
    EXPECT_TRUE(matches(linear(ones({rows, 32}), StoredTensor{contiguous(weight)}),
                        tile(floats({kInf, -kInf, kNan, 32}), {rows, 1})));
  }
}

TEST(StoredFloats, AreReadInTheDTypeOfTheInput) {
  const Tensor weight = cast(randn({5, 7}), DType::kBF16);
  const Tensor x = randn({2, 3, 7});
  const Tensor bias = cast(randn({5}), DType::kF16);
  EXPECT_TRUE(matches(linear(x, StoredTensor{weight}, bias),
                      linear(x, cast(weight, DType::kF32), cast(bias, DType::kF32)), 1e-5));
}

}  // namespace
}  // namespace reel
