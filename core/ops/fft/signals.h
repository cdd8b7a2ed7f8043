#pragma once

#include <optional>

#include "reel/core/ops/fft/fft.h"
#include "reel/core/ops/joining.h"

// The short-time Fourier transform, and windows for it.
namespace reel::fft {

// For `stft`. The defaults are PyTorch's.
struct StftOptions {
  std::optional<std::int64_t> hop = {};  // From frame to frame: without it, a quarter of a frame.
  // Real weights for a frame's samples. A shorter window lies in the middle of the frame.
  Tensor window = {};
  bool center = true;  // Whether half a frame of padding goes before and after the signal.
  PadMode pad_mode = PadMode::kReflect;
  bool onesided = true;  // Whether a real signal gives only the frequencies that are not negative.
  Norm norm = Norm::kBackward;
};

// The transform of each frame of `frame` samples along the last axis, as `[..., frequency, frame]`.
Tensor stft(const Tensor& x, std::int64_t frame, const StftOptions& options = {});

// For the windows.
struct WindowOptions {
  // Whether it is one period of a repeating window, as `stft` wants. Otherwise it is symmetric.
  bool periodic = true;
  DType dtype = DType::kF32;
  Device device = default_device();
};

Tensor hann_window(std::int64_t length, const WindowOptions& options = {});
Tensor hamming_window(std::int64_t length, const WindowOptions& options = {});
Tensor blackman_window(std::int64_t length, const WindowOptions& options = {});

}  // namespace reel::fft

namespace reel::internal {

// The window `a - b cos(t) + c cos(2 t)`, over one turn of t.
Tensor cosine_window(std::string_view name, std::int64_t length, const fft::WindowOptions& options,
                     double a, double b, double c = 0);

}  // namespace reel::internal
