// Transforms are held to the sums that define them, taken in long double.

#include <complex>
#include <numbers>

#include "tests/support.h"

namespace reel {
namespace {

using Exact = std::complex<long double>;

std::vector<Exact> exact_values(const Tensor& z) {
  const std::vector<double> parts = values(cast(z.to(Device::cpu()), DType::kComplex128));
  std::vector<Exact> numbers;
  for (std::size_t i = 0; i < parts.size(); i += 2) numbers.emplace_back(parts[i], parts[i + 1]);
  return numbers;
}

// The error of some frequencies of `spectrum`, over the signal's length as a vector, in epsilons.
double error_of(const Tensor& signal, const Tensor& spectrum) {
  const std::vector<Exact> x = exact_values(signal);
  const std::vector<Exact> found = exact_values(spectrum);
  const std::size_t n = x.size();
  std::vector<Exact> roots;
  long double energy = 0;
  for (std::size_t t = 0; t < n; ++t) {
    roots.push_back(std::polar(1.0L, -2 * std::numbers::pi_v<long double> * t / n));
    energy += std::norm(x[t]);
  }
  long double error = 0;
  int count = 0;
  for (std::size_t k = found.size(); k-- > 0; k -= std::min(k, found.size() / 24), ++count) {
    Exact sum = 0;
    for (std::size_t t = 0; t < n; ++t) sum += x[t] * roots[k * t % n];
    error += std::norm(found[k] - sum);
  }
  return static_cast<double>(std::sqrt(error / count / energy)) /
         (spectrum.dtype() == DType::kComplex64 ? 0x1p-23 : 0x1p-52);
}

std::vector<std::int64_t> lengths() {
  if (default_device() != Device::cpu()) return {1, 2, 15, 22, 56, 4099};
  std::vector<std::int64_t> all = {127, 128, 129,  135,  250,  256,  258,
                                   343, 514, 1000, 2310, 4096, 4099, 8198};
  for (int n = 1; n <= 66; ++n) all.push_back(n);
  return all;
}

TEST(Fourier, EveryLengthIsAccurateAndComesBack) {
  const Generator generator(3);
  for (const DType dtype : those_on_device({DType::kF32, DType::kF64})) {
    const double tolerance = dtype == DType::kF32 ? 4e-6 : 8e-15;
    for (const std::int64_t n : lengths()) {
      SCOPED_TRACE(testing::Message() << dtype << ' ' << n);
      const Shape shape = {n < 300 ? 19 : 2, n};
      const Tensor x = randn(shape, generator, dtype);
      const Tensor z = make_complex(x, randn(shape, generator, dtype));
      EXPECT_LT(error_of(z[-1], fft::fft(z)[-1]), 4);
      EXPECT_LT(error_of(x[1], fft::rfft(x)[1]), 4);
      EXPECT_TRUE(matches(fft::ifft(fft::fft(z)), z, tolerance));
      EXPECT_TRUE(matches(fft::irfft(fft::rfft(x), {.n = n}), x, tolerance));
    }
  }
}

TEST(Fourier, APrimeIsWithinTenTimesAPowerOfTwosError) {
  const auto error_at = [](std::int64_t n) {
    const Tensor x = randn({n}, Generator(5));
    return error_of(x, fft::fft(x));
  };
  EXPECT_LT(error_at(4099), 10 * error_at(4096));
}

// The defining sums would take a million million steps.
TEST(Fourier, ALargePrimeIsQuick) {
  const std::int64_t n = default_device() == Device::cpu() ? 1'000'003 : 65'537;
  const Tensor spectrum = fft::rfft(cast(arange(n) == 1, DType::kF32));
  const Tensor angles =
      arange(n / 2 + 1, DType::kF32) * (-2 * std::numbers::pi / static_cast<double>(n));
  EXPECT_LT(max(abs(spectrum - polar(ones_like(angles), angles))).item<float>(), 3e-6);
}

// With an orthonormal transform, the energy is that of the signal.
TEST(Fourier, GradientsCountEachMirroredFrequencyTwice) {
  for (const std::int64_t n : {1, 2, 22, 23, 300, 301}) {
    const Tensor k = arange(n / 2 + 1);
    const Tensor counts = where((k == 0) | (2 * k == n), 1.0F, 2.0F);
    const fft::Options options{.n = n, .norm = fft::Norm::kOrtho};
    const Tensor x = randn({n}, Generator(1));
    const auto energy = [&](const Tensor& t) {
      return sum(counts * square(abs(fft::rfft(t, options))));
    };
    EXPECT_TRUE(matches(grad(energy)(x), 2 * x, 1e-5)) << n;
    const Tensor z = fft::rfft(x, options);
    const auto of_spectrum = [&](const Tensor& t) { return sum(square(fft::irfft(t, options))); };
    EXPECT_TRUE(matches(grad(of_spectrum)(z), 2 * cast(counts, z.dtype()) * z, 1e-5)) << n;
  }
}

TEST(Fourier, TheHighestFrequencyOfARealSignalIsReal) {
  for (const std::int64_t n : {6, 10, 28}) {
    const Tensor x = 10 * arange(n, DType::kF32);
    EXPECT_EQ(imag(fft::fft(x))[n / 2].item<float>(), 0) << n;
    EXPECT_EQ(imag(fft::ifft(x))[n / 2].item<float>(), 0) << n;
    EXPECT_NEAR(real(fft::ifft(x))[n / 2].item<float>(), -5, 1e-5) << n;
  }
}

TEST(Fourier, OneRowsNanStaysInIt) {
  for (const std::int64_t n : {8, 11, 512}) {
    const Tensor spectra = fft::rfft(stack({full({n}, kNan), ones({n}), full({n}, kInf)}));
    EXPECT_TRUE(all(isnan(real(spectra[0]))).item<bool>());
    EXPECT_TRUE(matches(abs(spectra[1]) / n, cast(arange(n / 2 + 1) == 0, DType::kF32), 1e-6));
  }
}

TEST(Fourier, SeveralAxesAreOneAfterAnother) {
  const Tensor x = randn({3, 4, 5}, Generator(1));
  EXPECT_TRUE(matches(fft::fft2(x), fft::fft(fft::fft(x), {.axis = 1}), 1e-5));
  EXPECT_TRUE(matches(fft::fftn(x), fft::fft(fft::fft2(x), {.axis = 0}), 1e-5));
  EXPECT_TRUE(matches(fft::rfftn(x, {.n = {2, 6}, .axes = {2, 0}}),
                      fft::fft(fft::rfft(x, {.n = 6, .axis = 0}), {.n = 2}), 1e-5));
  EXPECT_TRUE(matches(real(fft::ifftn(fft::fftn(x))), x, 1e-5));
  EXPECT_TRUE(matches(real(fft::ifft2(fft::fft2(x))), x, 1e-5));
  EXPECT_TRUE(matches(fft::irfftn(fft::rfft2(x), {.n = {4, 5}}), x, 1e-5));
}

TEST(Fourier, FrequenciesShiftsAndWindowsAreNumPys) {
  EXPECT_TRUE(near(fft::fftfreq(4, 0.5), {0, 0.5, -1, -0.5}));
  EXPECT_TRUE(near(fft::fftshift(fft::fftfreq(5)), {-0.4, -0.2, 0, 0.2, 0.4}, 1e-7));
  EXPECT_TRUE(near(fft::ifftshift(ints({-2, -1, 0, 1, 2})), {0, 1, 2, -2, -1}));
  EXPECT_TRUE(near(fft::rfftfreq(4), {0, 0.25, 0.5}));
  EXPECT_TRUE(near(fft::hann_window(4), {0, 0.5, 1, 0.5}, 1e-6));
  EXPECT_TRUE(near(fft::hamming_window(3, {.periodic = false}), {0.08, 1, 0.08}, 1e-6));
  EXPECT_TRUE(near(fft::blackman_window(4), {0, 0.34, 1, 0.34}, 1e-6));
  EXPECT_TRUE(near(fft::hann_window(1), {1}));
}

TEST(Fourier, BadArgumentsAreNamed) {
  EXPECT_ERROR(fft::fft(ones({3, 0})), kShape, "fft:", "[3,0]", "length 0");
  EXPECT_ERROR(fft::rfft(ones({3}), {.n = 0}), kShape, "rfft:", "[3]", "length 0");
  EXPECT_ERROR(fft::irfft(ones({1})), kShape, "irfft:", "length 0");
  EXPECT_ERROR(fft::ifft(ones({3}), {.n = std::int64_t{1} << 40}), kShape, "ifft:");
  EXPECT_ERROR(fft::fft(arange(3)), kDTypeMismatch, "fft:", "i32[3]");
  EXPECT_ERROR(fft::rfft(ones({3}, DType::kComplex64)), kDTypeMismatch, "rfft:", "real");
  EXPECT_ERROR(fft::fft2(ones({3})), kShape, "fft2:");
  EXPECT_ERROR(fft::fftn(ones({3, 3}), {.n = {2}, .axes = {0, 1}}), kShape, "fftn:");
  EXPECT_ERROR(fft::stft(ones({3}), 4, {.center = false}), kShape, "stft:", "[3]");
  EXPECT_ERROR(fft::stft(ones({9}), 4, {.window = ones({5})}), kShape, "stft:", "[5]");
  EXPECT_EQ(fft::rfft(ones({0, 4})).shape(), (Shape{0, 3}));
  EXPECT_TRUE(matches(fft::rfft(ones({2}, DType::kF16)), cast(floats({2, 0}), DType::kComplex64)));
}

TEST(Fourier, AGraphsFrequenciesAndWindowsFollowItsLength) {
  const auto both = [](const Tensor& x) {
    return fft::fftfreq(x.size(0)) + fft::hann_window(x.size(0));
  };
  EXPECT_TRUE(near(trace(both, {{"x", {"n"}}})(ones({4}))[0], {0, 0.75, 0.5, 0.25}, 1e-6));
}

TEST(Fourier, ASavedGraphServesAnyLength) {
  const auto halved = [](const Tensor& x) {
    return fft::irfft(fft::rfft(x) / 2, {.n = x.size(-1)});
  };
  save_graph(trace(halved, {{"x", {"batch", "n"}}}), temp_path("graph.json"));
  for (const std::int64_t n : {6, 101}) {
    const Tensor x = randn({2, n}, Generator(1));
    EXPECT_TRUE(matches(load_graph(temp_path("graph.json"))(x)[0], x / 2, 1e-5));
  }
}

}  // namespace
}  // namespace reel
