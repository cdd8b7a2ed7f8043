// The passes of a fast Fourier transform, on Highway vectors.
#if defined(REEL_PASSES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_PASSES_INL_H_
#undef REEL_PASSES_INL_H_
#else
#define REEL_PASSES_INL_H_
#endif

#include <array>
#include <numbers>

#include "reel/backends/cpu/fft/tables.h"
#include "reel/backends/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

// A vector of complex numbers.
template <typename T>
struct Pairs {
  Vec<T> real;
  Vec<T> imag;

  HWY_INLINE Pairs operator+(Pairs z) const { return {real + z.real, imag + z.imag}; }
  HWY_INLINE Pairs operator-(Pairs z) const { return {real - z.real, imag - z.imag}; }
  HWY_INLINE Pairs operator*(Pairs z) const {
    return {hn::NegMulAdd(imag, z.imag, real * z.real), hn::MulAdd(imag, z.real, real * z.imag)};
  }
  HWY_INLINE Pairs operator*(T factor) const {
    return {real * splat(factor), imag * splat(factor)};
  }
  HWY_INLINE Pairs plus_multiple(T factor, Pairs z) const {
    return {hn::MulAdd(splat(factor), z.real, real), hn::MulAdd(splat(factor), z.imag, imag)};
  }
  // This minus, and plus, i times `z`.
  HWY_INLINE Pairs minus_i(Pairs z) const { return {real + z.imag, imag - z.real}; }
  HWY_INLINE Pairs plus_i(Pairs z) const { return {real - z.imag, imag + z.real}; }
};

// Complex numbers in memory, as real parts and imaginary parts.
template <typename T>
struct Split {
  T* real;
  T* imag;

  template <typename At>
  HWY_INLINE Pairs<std::remove_const_t<T>> operator()(At at) const {
    return {at(real), at(imag)};
  }
  template <typename At>
  HWY_INLINE void store(At at, Pairs<std::remove_const_t<T>> z) const {
    at.store(z.real, real);
    at.store(z.imag, imag);
  }
  HWY_INLINE Split operator+(std::int64_t offset) const { return {real + offset, imag + offset}; }

  // With the parts exchanged on the way in and on the way out, a transform is its inverse.
  HWY_INLINE Split exchanged() const { return {imag, real}; }
};

template <typename T>
HWY_INLINE Split<const T> split_of(const SplitTable<T>& table) {
  return {table.real.data(), table.imag.data()};
}

// The cosines and the sines of 1 to 3 steps of a turn that has 3, 5 or 7.
inline constexpr std::array<std::array<double, 4>, 3> kCosines = {{
    {1, -0.5},
    {1, 0.30901699437494742410, -0.80901699437494742410},
    {1, 0.62348980185873353053, -0.22252093395631440429, -0.90096886790241912624},
}};
inline constexpr std::array<std::array<double, 4>, 3> kSines = {{
    {0, 0.86602540378443864676},
    {0, 0.95105651629515357212, 0.58778525229247312917},
    {0, 0.78183148246802980871, 0.97492791218182360702, 0.43388373911755812048},
}};

// The transform of 2 to 8 numbers.
template <typename T, std::size_t kRadix>
HWY_INLINE std::array<Pairs<T>, kRadix> butterfly(const std::array<Pairs<T>, kRadix>& x) {
  constexpr int kHalf = kRadix / 2;
  std::array<Pairs<T>, kRadix> y;
  if constexpr (kRadix == 2) {
    y = {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix % 2 == 0) {
    std::array<Pairs<T>, kHalf> even;
    std::array<Pairs<T>, kHalf> odd;
    unrolled<kHalf>([&](int i) REEL_LAMBDA {
      even[i] = x[2 * i];
      odd[i] = x[2 * i + 1];
    });
    even = butterfly(even);
    odd = butterfly(odd);
    // The twiddles are eighths of a turn: one of them or none, and then a quarter turn or none.
    unrolled<kHalf>([&](int k) REEL_LAMBDA {
      const int eighths = k * 8 / kRadix;
      const Pairs<T> z =
          eighths % 2 == 0 ? odd[k] : odd[k].minus_i(odd[k]) * (std::numbers::sqrt2_v<T> / 2);
      y[k] = eighths < 2 ? even[k] + z : even[k].minus_i(z);
      y[k + kHalf] = eighths < 2 ? even[k] - z : even[k].plus_i(z);
    });
  } else {
    // Results k and kRadix - k share their sums, with the sines' part negated.
    std::array<Pairs<T>, kHalf> sums;
    std::array<Pairs<T>, kHalf> differences;
    y[0] = x[0];
    unrolled<kHalf>([&](int j) REEL_LAMBDA {
      sums[j] = x[j + 1] + x[kRadix - 1 - j];
      differences[j] = x[j + 1] - x[kRadix - 1 - j];
      y[0] = y[0] + sums[j];
    });
    unrolled<kHalf>([&](int k) REEL_LAMBDA {
      Pairs<T> cosines = x[0];
      Pairs<T> sines = differences[0] * static_cast<T>(kSines[kHalf - 1][k + 1]);
      unrolled<kHalf>([&](int j) REEL_LAMBDA {
        const int steps = (j + 1) * (k + 1) % kRadix;
        const int folded = std::min<int>(steps, kRadix - steps);
        const auto sine = static_cast<T>(kSines[kHalf - 1][folded]);
        cosines = cosines.plus_multiple(static_cast<T>(kCosines[kHalf - 1][folded]), sums[j]);
        if (j > 0) sines = sines.plus_multiple(steps == folded ? sine : -sine, differences[j]);
      });
      y[k + 1] = cosines.minus_i(sines);
      y[kRadix - 1 - k] = cosines.plus_i(sines);
    });
  }
  return y;
}

template <typename T, int kRadix>
void run_pass(const Pass<T>& pass, std::int64_t width, Split<T> from, Split<T> to) {
  const std::int64_t apart = pass.rest * width;
  for (std::int64_t position = 0; position < pass.rest; ++position) {
    const std::complex<T>* twiddles = &pass.twiddles[position * (kRadix - 1)];
    const Split<T> in = from + position * width;
    const Split<T> out = to + position * kRadix * width;
    for_each_vector<T>(width, [&](auto at) REEL_LAMBDA {
      std::array<Pairs<T>, kRadix> z;
      unrolled<kRadix>([&](int j) REEL_LAMBDA { z[j] = (in + j * apart)(at); });
      z = butterfly(z);
      if (position > 0) {
        unrolled<kRadix - 1>([&](int j) REEL_LAMBDA {
          z[j + 1] = z[j + 1] * Pairs<T>{splat(twiddles[j].real()), splat(twiddles[j].imag())};
        });
      }
      unrolled<kRadix>([&](int j) REEL_LAMBDA { (out + j * width).store(at, z[j]); });
    });
  }
}

// Two buffers, of which each step reads one and writes the other.
template <typename T>
struct PingPong {
  Split<T> now;
  Split<T> other;

  void flip() { std::swap(now, other); }
  void exchange_parts() { *this = {now.exchanged(), other.exchanged()}; }

  // Transforms each of `width` columns.
  void run(const std::vector<Pass<T>>& passes, std::int64_t width) {
    static constexpr std::array kByRadix = {
        run_pass<T, 2>, run_pass<T, 3>, run_pass<T, 4>, run_pass<T, 5>, decltype(&run_pass<T, 2>)(),
        run_pass<T, 7>, run_pass<T, 8>};
    for (const Pass<T>& pass : passes) {
      kByRadix[pass.radix - 2](pass, width, now, other);
      flip();
      width *= pass.radix;
    }
  }

  void transpose(std::int64_t stride, std::int64_t rows, std::int64_t columns,
                 std::int64_t new_stride) {
    HWY_NAMESPACE::transpose(now.real, stride, rows, columns, other.real, new_stride);
    HWY_NAMESPACE::transpose(now.imag, stride, rows, columns, other.imag, new_stride);
    flip();
  }
};

template <typename T>
void multiply_by(Split<T> z, const SplitTable<T>& table, std::int64_t count) {
  const Split<const T> factors = split_of(table);
  for_each_vector<T>(count, [&](auto at) REEL_LAMBDA { z.store(at, z(at) * factors(at)); });
}

// Transforms `count` signals that are `pitch` apart. Only short ones come more than one at a time.
template <typename T>
void transform_smooth(const SmoothTables<T>& tables, PingPong<T>& buffers, std::int64_t count,
                      std::int64_t pitch) {
  if (tables.columns == 1) {
    buffers.transpose(pitch, count, tables.rows, count);
    buffers.run(tables.down, count);
    return buffers.transpose(count, tables.rows, count, pitch);
  }
  buffers.run(tables.down, tables.columns);
  multiply_by(buffers.now, tables.between, tables.length());
  buffers.transpose(tables.columns, tables.rows, tables.columns, tables.rows);
  buffers.run(tables.across, tables.rows);
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
