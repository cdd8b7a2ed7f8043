#include "tests/op_table/op_cases.h"

namespace reel::test {

// A result that is complex for a real input is given as its two parts, so each row keeps its dtype.
OpCases fourier_rows() {
  using fft::Norm;
  static constexpr auto kParts = [](const Tensor& z) { return stack({real(z), imag(z)}, -1); };
  constexpr int kOfReal = kNoHalves | kNoOnnx;
  constexpr int kOfAny = kOfReal | kComplex;
  return {
      {"fft", {{2, 12}}, OP(kParts(fft::fft(a))), "parts(np.fft.fft(a))", kOfAny},
      {"ifft_of_a_prime",
       {{9, 2}},
       OP(kParts(fft::ifft(a, {.n = 11, .axis = 0, .norm = Norm::kOrtho}))),
       "parts(np.fft.ifft(a, 11, 0, 'ortho'))",
       kOfAny},
      {"rfft_cut",
       {{2, 9}},
       OP(kParts(fft::rfft(a, {.n = 8}))),
       "parts(np.fft.rfft(a, 8))",
       kOfReal},
      {"rfft_odd",
       {{7}},
       OP(kParts(fft::rfft(a, {.norm = Norm::kForward}))),
       "parts(np.fft.rfft(a, norm='forward'))",
       kOfReal},
      {"irfft", {{2, 4}}, OP(fft::irfft(a)), "np.fft.irfft(a)", kOfAny},
      {"irfft2_odd",
       {{3, 4}},
       OP(fft::irfft2(a, {.n = {2, 9}})),
       "np.fft.irfft2(a, (2, 9))",
       kOfAny},
      {"fftshift", {{3, 4}}, OP(fft::fftshift(a)), "np.fft.fftshift(a)"},
      {"stft",
       {{10}, {3}},
       OP(kParts(fft::stft(a, 4, {.hop = 3, .window = b}))),
       "parts(torch.stft(a, 4, 3, 3, b, return_complex=True))",
       kOfReal},
  };
}

}  // namespace reel::test
