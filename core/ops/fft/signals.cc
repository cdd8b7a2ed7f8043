#include "reel/core/ops/fft/signals.h"

#include <numbers>

#include "reel/core/ops/composite.h"

namespace reel {

using namespace internal;

Tensor internal::cosine_window(std::string_view name, std::int64_t length,
                               const fft::WindowOptions& options, double a, double b, double c) {
  check_domain(name, Domain::kFloats, options.dtype);
  if (length < 0) fail(ErrorKind::kShape, name, ": the length is ", length);
  if (length <= 1) return ones({length}, options.dtype, options.device);
  const std::int64_t period = options.periodic ? length : length - 1;
  const Tensor t =
      arange(length, wide_dtype(options.dtype), options.device) / period * (2 * std::numbers::pi);
  return narrowed(a - b * cos(t) + c * cos(2 * t), options.dtype);
}

Tensor fft::hann_window(std::int64_t length, const WindowOptions& options) {
  return cosine_window("hann_window", length, options, 0.5, 0.5);
}

Tensor fft::hamming_window(std::int64_t length, const WindowOptions& options) {
  return cosine_window("hamming_window", length, options, 0.54, 0.46);
}

Tensor fft::blackman_window(std::int64_t length, const WindowOptions& options) {
  return cosine_window("blackman_window", length, options, 0.42, 0.5, 0.08);
}

Tensor fft::stft(const Tensor& x, std::int64_t frame, const StftOptions& options) {
  check_domain("stft", Domain::kFloats, x.dtype(), /*takes_complex=*/true);
  const std::int64_t hop = options.hop.value_or(std::max<std::int64_t>(frame / 4, 1));
  const std::int64_t margin = options.center ? frame / 2 : 0;
  if (x.rank() == 0 || frame < 1 || hop < 1 || x.size(-1) == 0 || frame - 2 * margin > x.size(-1)) {
    fail(ErrorKind::kShape, "stft: a signal of shape ", x.shape(), " has no frames of ", frame,
         " samples that are ", hop, " apart");
  }
  std::vector<PadWidth> widths(x.rank());
  widths.back() = {margin, margin};
  const Tensor signal = margin > 0 ? pad(widened(x), widths, options.pad_mode) : widened(x);
  Tensor frames =
      transpose_last(apply(kWindows, {signal}, {x.rank() - 1, frame, hop, std::int64_t{1}}));
  if (const Tensor& window = options.window; window.defined()) {
    check_same_dtype("stft", real_dtype(x.dtype()), window.dtype());
    if (window.rank() != 1 || window.size() > frame) {
      fail(ErrorKind::kShape, "stft: a window of shape ", window.shape(),
           " does not fit a frame of ", frame, " samples");
    }
    const std::int64_t spare = frame - window.size();
    frames = stretched(frames, pad(widened(window), {{spare / 2, spare - spare / 2}}));
  }
  const bool is_halved = options.onesided && !is_complex(x.dtype());
  return transpose_last((is_halved ? rfft : fft)(frames, {.norm = options.norm}));
}

}  // namespace reel
