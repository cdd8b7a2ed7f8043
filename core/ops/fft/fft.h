#pragma once

#include <optional>

#include "reel/core/tensor/tensor.h"

// Discrete Fourier transforms, of any length, with NumPy's meanings.
namespace reel::fft {

// Which of a transform and its inverse is divided by the length. With kOrtho, each is divided by
// its square root.
enum class Norm : std::uint8_t { kBackward, kOrtho, kForward };

// For a transform along one axis.
struct Options {
  // The length of the signal. The input is cut, or padded with zeros, to suit it.
  std::optional<std::int64_t> n = {};
  std::int64_t axis = -1;
  Norm norm = Norm::kBackward;
};

// These take real and complex tensors, and give complex ones.
Tensor fft(const Tensor& x, const Options& options = {});
Tensor ifft(const Tensor& x, const Options& options = {});

// The `n / 2 + 1` frequencies of a real signal that are not negative, and the signal from those.
// Without `n`, the inverse takes the length to be even.
Tensor rfft(const Tensor& x, const Options& options = {});
Tensor irfft(const Tensor& x, const Options& options = {});

// For a transform along several axes. A real transform halves the last of them.
struct AxesOptions {
  Shape n = {};     // The length along each, if any are given.
  Shape axes = {};  // Without these: as many of the last axes as `n` has, or else two, or all.
  Norm norm = Norm::kBackward;
};

// Along two axes.
Tensor fft2(const Tensor& x, const AxesOptions& options = {});
Tensor ifft2(const Tensor& x, const AxesOptions& options = {});
Tensor rfft2(const Tensor& x, const AxesOptions& options = {});
Tensor irfft2(const Tensor& x, const AxesOptions& options = {});

// Along every axis.
Tensor fftn(const Tensor& x, const AxesOptions& options = {});
Tensor ifftn(const Tensor& x, const AxesOptions& options = {});
Tensor rfftn(const Tensor& x, const AxesOptions& options = {});
Tensor irfftn(const Tensor& x, const AxesOptions& options = {});

// The frequency of each result of `fft`, or of `rfft`, for `n` samples that are `spacing` apart.
Tensor fftfreq(std::int64_t n, double spacing = 1, DType dtype = DType::kF32,
               Device device = default_device());
Tensor rfftfreq(std::int64_t n, double spacing = 1, DType dtype = DType::kF32,
                Device device = default_device());

// Moves frequency 0 to the middle of every axis, or of the given ones, and back.
Tensor fftshift(const Tensor& x);
Tensor fftshift(const Tensor& x, const Axes& axes);
Tensor ifftshift(const Tensor& x);
Tensor ifftshift(const Tensor& x, const Axes& axes);

}  // namespace reel::fft
