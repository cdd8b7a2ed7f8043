#include "reel/core/ops/fft/fft.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/ir/sized_call.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

// Kernels count twice this many positions, and more, in 32 bits.
constexpr std::int64_t kLongestSignal = std::int64_t{1} << 28;

void check_length(std::string_view name, std::int64_t length, const Shape& shape) {
  if (length < 1 || length > kLongestSignal) {
    fail(ErrorKind::kShape, name, ": the signal of a tensor of shape ", shape,
         " would have length ", length, ", expected 1 to ", kLongestSignal);
  }
}

Types infer_transform(const Call& call) {
  auto [dtype, shape] = infer_along_rows(call).front();
  const bool takes_real = &call.op == &kRfft;
  if (is_complex(dtype) == takes_real)
    call.fail(ErrorKind::kDTypeMismatch, "takes ", takes_real ? "real" : "complex",
              " numbers, not ", dtype);
  const std::int64_t roots = call.attributes.integer(0);
  if (roots < 0 || roots > 2) call.fail(ErrorKind::kInvalidArgument, "`roots` is ", roots);
  const std::int64_t length = &call.op == &kIrfft ? call.attributes.integer(2) : shape[-1];
  check_length(call.op.name, length, shape);
  const Shape half = with_extent(shape, std::ssize(shape) - 1, length / 2 + 1);
  if (takes_real) return {{complex_dtype(dtype), half}};
  if (&call.op == &kFft) return {call.type(0)};
  call.expect_shape(0, "spectrum", half);
  shape[-1] = length;
  return {{real_dtype(dtype), shape}};
}

OpSpec transform(std::string_view name, std::initializer_list<AttributeSpec> further,
                 decltype(OpSpec::sizes) sizes = nullptr) {
  std::vector<AttributeSpec> attributes = {{"roots", AttributeSpec::kInteger}};
  for (const AttributeSpec& attribute : further) attributes.push_back(attribute);
  return {.name = name,
          .attributes = attributes,
          .domain = Domain::kFloats,
          .linearity = Linearity::kJoint,
          .infer = infer_transform,
          .batch = batch_leading_axes,
          .sizes = sizes,
          .keeps_complex = true};
}

enum class Direction : std::uint8_t { kForward, kInverse };
enum class Signal : std::uint8_t { kComplex, kReal };

// `x` cut, or padded with zeros, along its last axis.
Tensor fitted_to(const Tensor& x, std::int64_t length) {
  if (x.size(-1) >= length) return x.size(-1) == length ? x : slice(x, -1, 0, length);
  const Shape rest = with_extent(x.shape(), x.rank() - 1, length - x.size(-1));
  return concat({x, filled("fft", rest, 0, x)}, -1);
}

Tensor along_one(std::string_view name, Signal signal, Direction direction, const Tensor& x,
                 const fft::Options& options) {
  const bool is_inverse = direction == Direction::kInverse;
  const bool takes_real = signal == Signal::kReal && !is_inverse;
  if (!is_inexact(x.dtype()) || (takes_real && is_complex(x.dtype()))) {
    fail(ErrorKind::kDTypeMismatch, name, ": takes ", takes_real ? "real " : "",
         "floating-point numbers, not ", type_of(x), "; cast it first");
  }
  const auto roots = static_cast<std::int64_t>(options.norm);
  Attributes attributes = {is_inverse ? 2 - roots : roots, is_inverse};
  return along_axis(name, x, options.axis, [&](const Tensor& rows) {
    const bool gives_real = signal == Signal::kReal && is_inverse;
    const std::int64_t length =
        options.n.value_or(gives_real ? 2 * (rows.size(-1) - 1) : rows.size(-1));
    check_length(name, length, x.shape());
    if (takes_real) return apply(kRfft, {fitted_to(widened(rows), length)}, attributes);
    const Tensor z = cast(rows, complex_dtype(x.dtype()));
    if (!gives_real) return apply(kFft, {fitted_to(z, length)}, attributes);
    attributes.push_back(length);
    return apply(kIrfft, {fitted_to(z, length / 2 + 1)}, attributes);
  });
}

// `usual` is how many axes it takes where the options do not say.
Tensor along_several(std::string_view name, Signal signal, Direction direction, Tensor x,
                     const fft::AxesOptions& options, std::int64_t usual) {
  const Shape& lengths = options.n;
  Shape axes = options.axes;
  for (auto back = lengths.empty() ? usual : std::ssize(lengths); options.axes.empty() && back > 0;
       --back)
    axes.push_back(-back);
  if (axes.empty()) fail(ErrorKind::kShape, name, ": needs at least one axis");
  resolve_axes(name, axes, x.shape().size());
  if (!lengths.empty() && lengths.size() != axes.size())
    fail(ErrorKind::kShape, name, ": the lengths ", lengths, " do not match the axes ", axes);
  // The real transform is the first on the way there, and the last on the way back.
  const std::int64_t last = std::ssize(axes) - 1;
  for (std::int64_t turn = 0; turn <= last; ++turn) {
    const std::int64_t i = direction == Direction::kInverse ? turn : last - turn;
    fft::Options one{.axis = axes[i], .norm = options.norm};
    if (!lengths.empty()) one.n = lengths[i];
    x = along_one(name, i == last ? signal : Signal::kComplex, direction, x, one);
  }
  return x;
}

// The first `count` frequencies, of which those from `negatives` on are negative.
Tensor frequencies(std::string_view name, std::int64_t n, std::int64_t count,
                   std::int64_t negatives, double spacing, DType dtype, Device device) {
  check_domain(name, Domain::kFloats, dtype);
  check_length(name, n, {n});
  const Tensor k = arange(count, DType::kI32, device);
  const Tensor cycles = cast(where(k < negatives, k, k - n), wide_dtype(dtype));
  return narrowed(cycles / n / spacing, dtype);
}

Tensor rolled_by_half(std::string_view name, Tensor x, const Axes& axes, std::int64_t direction) {
  for (const std::int64_t axis : resolve_axes(name, axes, x.shape().size()))
    x = roll(x, direction * (x.size(axis) / 2), axis);
  return x;
}

}  // namespace

REEL_EARLY const Op kFft(transform("fft", {{"inverse", AttributeSpec::kFlag}}));

REEL_EARLY const Op kRfft(transform("rfft", {{"doubles", AttributeSpec::kFlag}},
                                    [](const SizedCall& call) {
                                      return std::vector{call.extent(0, -1).over(2) + 1};
                                    }));

REEL_EARLY const Op kIrfft(transform("irfft", {{"doubles", AttributeSpec::kFlag},
                                               {"length", AttributeSpec::kInteger}}));

}  // namespace internal

using namespace internal;

Tensor fft::fft(const Tensor& x, const Options& options) {
  return along_one("fft", Signal::kComplex, Direction::kForward, x, options);
}

Tensor fft::ifft(const Tensor& x, const Options& options) {
  return along_one("ifft", Signal::kComplex, Direction::kInverse, x, options);
}

Tensor fft::rfft(const Tensor& x, const Options& options) {
  return along_one("rfft", Signal::kReal, Direction::kForward, x, options);
}

Tensor fft::irfft(const Tensor& x, const Options& options) {
  return along_one("irfft", Signal::kReal, Direction::kInverse, x, options);
}

Tensor fft::fft2(const Tensor& x, const AxesOptions& options) {
  return along_several("fft2", Signal::kComplex, Direction::kForward, x, options, 2);
}

Tensor fft::ifft2(const Tensor& x, const AxesOptions& options) {
  return along_several("ifft2", Signal::kComplex, Direction::kInverse, x, options, 2);
}

Tensor fft::rfft2(const Tensor& x, const AxesOptions& options) {
  return along_several("rfft2", Signal::kReal, Direction::kForward, x, options, 2);
}

Tensor fft::irfft2(const Tensor& x, const AxesOptions& options) {
  return along_several("irfft2", Signal::kReal, Direction::kInverse, x, options, 2);
}

Tensor fft::fftn(const Tensor& x, const AxesOptions& options) {
  return along_several("fftn", Signal::kComplex, Direction::kForward, x, options, x.rank());
}

Tensor fft::ifftn(const Tensor& x, const AxesOptions& options) {
  return along_several("ifftn", Signal::kComplex, Direction::kInverse, x, options, x.rank());
}

Tensor fft::rfftn(const Tensor& x, const AxesOptions& options) {
  return along_several("rfftn", Signal::kReal, Direction::kForward, x, options, x.rank());
}

Tensor fft::irfftn(const Tensor& x, const AxesOptions& options) {
  return along_several("irfftn", Signal::kReal, Direction::kInverse, x, options, x.rank());
}

Tensor fft::fftfreq(std::int64_t n, double spacing, DType dtype, Device device) {
  return frequencies("fftfreq", n, n, n - n / 2, spacing, dtype, device);
}

Tensor fft::rfftfreq(std::int64_t n, double spacing, DType dtype, Device device) {
  return frequencies("rfftfreq", n, n / 2 + 1, n, spacing, dtype, device);
}

Tensor fft::fftshift(const Tensor& x) { return fftshift(x, every_axis(x)); }
Tensor fft::fftshift(const Tensor& x, const Axes& axes) {
  return rolled_by_half("fftshift", x, axes, 1);
}

Tensor fft::ifftshift(const Tensor& x) { return ifftshift(x, every_axis(x)); }
Tensor fft::ifftshift(const Tensor& x, const Axes& axes) {
  return rolled_by_half("ifftshift", x, axes, -1);
}

}  // namespace reel
