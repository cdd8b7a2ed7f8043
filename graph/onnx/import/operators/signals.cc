// Fourier transforms, their windows, and the determinant. ONNX holds a signal with a last axis of
// one element if it is real, or of two if it is complex.

#include "reel/core/ops.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

Tensor signal_in(const Tensor& x) {
  if (x.rank() < 2 || (x.size(-1) != 1 && x.size(-1) != 2))
    refuse("its signal has shape ", x.shape(), ", expected a last axis of 1 or 2 after another");
  const Tensor wide = cast(x, wide_dtype(x.dtype()));
  return x.size(-1) == 1 ? squeeze(wide, -1)
                         : make_complex(select(wide, -1, 0), select(wide, -1, 1));
}

Tensor signal_out(const Tensor& z, DType dtype) {
  return cast(is_complex(z.dtype()) ? stack({real(z), imag(z)}, -1) : expand_dims(z, -1), dtype);
}

Tensor dft(NodeCall& call) {
  const Tensor x = call[0];
  const Tensor signal = signal_in(x);
  std::int64_t axis = -2;
  if (call.opset() < 20) {
    axis = call.integer_or("axis", 1);
  } else if (call.has(2)) {
    axis = call.integer(2);
  }
  if (axis < -x.rank() || axis == -1 || axis >= signal.rank())
    refuse("axis ", axis, " is not one of the signal's, whose shape is ", x.shape());
  fft::Options options{.axis = axis < 0 ? axis + 1 : axis};
  if (call.has(1)) options.n = call.integer(1);
  const bool is_inverse = call.flag("inverse");
  if (!call.flag("onesided"))
    return signal_out((is_inverse ? fft::ifft : fft::fft)(signal, options), x.dtype());
  if (is_complex(signal.dtype()) != is_inverse)
    refuse("a one-sided transform goes from real numbers, and its inverse from complex ones");
  return signal_out((is_inverse ? fft::irfft : fft::rfft)(signal, options), x.dtype());
}

Tensor stft(NodeCall& call) {
  const Tensor x = call[0];
  const Tensor signal = signal_in(x);
  fft::StftOptions options{
      .hop = call.integer(1), .center = false, .onesided = call.flag("onesided", true)};
  if (options.onesided && is_complex(signal.dtype()))
    refuse("a complex signal has no one-sided transform");
  if (call.has(2)) options.window = cast(call[2], real_dtype(signal.dtype()));
  if (!call.has(2) && !call.has(3)) refuse("it has neither a window nor a frame's length");
  const std::int64_t frame = call.has(3) ? call.integer(3) : options.window.size();
  if (call.has(2) && options.window.size() != frame)
    refuse("its window has ", options.window.size(), " samples, and its frame ", frame);
  return signal_out(transpose_last(fft::stft(signal, frame, options)), x.dtype());
}

// It is computed in f32 unless it is wanted in f64, which not every device has.
auto window(double a, double b, double c = 0) {
  return [=](NodeCall& call) {
    const DType dtype = dtype_numbered(call.integer_or("output_datatype", number_of(DType::kF32)));
    const fft::WindowOptions options{.periodic = call.flag("periodic", true),
                                     .dtype = dtype == DType::kF64 ? dtype : DType::kF32,
                                     .device = Device::cpu()};
    return cast(cosine_window(call.type(), call.integer(0), options, a, b, c), dtype);
  };
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", 17, window(0.42, 0.5, 0.08)},
      {"DFT", 17, dft},
      {"Det", 11, [](NodeCall& call) { return linalg::det(call[0]); }},
      // These are the exact coefficients, which NumPy and PyTorch round to two digits.
      {"HammingWindow", 17, window(25.0 / 46, 21.0 / 46)},
      {"HannWindow", 17, window(0.5, 0.5)},
      {"STFT", 17, stft},
  };
}

}  // namespace reel::internal::onnx
