// Functions of f32 vectors, with the edges right: each keeps NaN, and takes both infinities. The
// polynomials are minimax fits of the relative error.
#if defined(REEL_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_VECTOR_MATH_INL_H_
#undef REEL_VECTOR_MATH_INL_H_
#else
#define REEL_VECTOR_MATH_INL_H_
#endif

#include <cmath>
#include <numbers>

#include <hwy/contrib/math/math-inl.h>

#include "reel/backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {

using F32 = Vec<float>;

// These two pass NaN through, since x86's extremes give their second argument if either is NaN.
template <typename V>
HWY_INLINE V at_least(V x, double bound) {
  return hn::Max(like(x, bound), x);
}
template <typename V>
HWY_INLINE V at_most(V x, double bound) {
  return hn::Min(like(x, bound), x);
}

template <typename V>
HWY_INLINE V relu(V x) {
  return hn::IfThenZeroElse(hn::Le(x, like(x, 0)), x);
}

// The coefficients go from the constant term up.
template <typename... Higher>
HWY_INLINE F32 polynomial(F32 x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

// Adding this to a small float rounds it to an integer n, and leaves n + 127 in the low bits, from
// where `power_of_two` shifts it into an exponent. For n = -127 that gives 0.
inline constexpr float kRounder = 0x1.8p23F + 127;

HWY_INLINE F32 power_of_two(F32 n_plus_rounder) {
  return hn::BitCast(Tag<float>(),
                     hn::ShiftLeft<23>(hn::BitCast(Tag<std::uint32_t>(), n_plus_rounder)));
}

// The power of two that is nearest to exp(x), plus kRounder.
HWY_INLINE F32 nearest_exponent(F32 x) {
  return hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
}

// exp(x) / 2^n - 1, where n is that power.
HWY_INLINE F32 expm1_fraction(F32 x, F32 n) {
  // ln 2 in two parts, the first so short that its product with n is exact.
  const F32 r = hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  const F32 curve =
      polynomial(r, 0.5F, 0.166665778F, 0.0416668542F, 0.00836314913F, 0.00139012944F);
  return hn::MulAdd(curve, r * r, r);
}

HWY_INLINE F32 exp_fraction(F32 x, F32 n) { return expm1_fraction(x, n) + splat(1.0F); }

HWY_INLINE F32 exp(F32 x) {
  x = at_most(at_least(x, -104), 89);
  const F32 n = nearest_exponent(x) - splat(kRounder);
  // 2^n in two factors, since it may itself be out of range.
  const F32 half = hn::MulAdd(n, splat(0.5F), splat(kRounder));
  const F32 rest = n - (half - splat(kRounder)) + splat(kRounder);
  return exp_fraction(x, n) * power_of_two(half) * power_of_two(rest);
}

HWY_INLINE Vec<double> exp(Vec<double> x) {
  return by_lanes(x, [](double lane) { return std::exp(lane); });
}

// A quicker `exp` for numbers that are not above 0, as those of a softmax are. What would be
// subnormal is 0.
HWY_INLINE F32 exp_of_negative(F32 x) {
  x = at_least(x, -88);
  const F32 exponent = nearest_exponent(x);
  return exp_fraction(x, exponent - splat(kRounder)) * power_of_two(exponent);
}
HWY_INLINE Vec<double> exp_of_negative(Vec<double> x) { return exp(x); }

HWY_INLINE F32 expm1(F32 x) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(1.0F)), hn::Expm1(Tag<float>(), x),
                        exp(x) - splat(1.0F));
}

HWY_INLINE F32 log(F32 x) {
  const Tag<float> tag;
  F32 y = hn::IfThenElse(hn::Lt(x, hn::Inf(tag)), hn::Log(tag, x), x);
  y = hn::IfThenElse(hn::Eq(x, hn::Zero(tag)), hn::Neg(hn::Inf(tag)), y);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::NaN(tag), y);
}

// The quotient makes up for what rounding did to 1 + x.
HWY_INLINE F32 log1p(F32 x) {
  const F32 one = splat(1.0F);
  const F32 sum = one + x;
  const auto is_its_own = hn::Or(hn::Eq(sum, one), hn::Eq(x, hn::Inf(Tag<float>())));
  return hn::IfThenElse(is_its_own, x,
                        log(sum) * hn::IfThenElse(hn::Gt(x, one), one, x / (sum - one)));
}

// Highway reduces angles well only up to a bound. Any other lane, NaN included, goes to the C
// library.
template <bool kSine>
HWY_INLINE F32 wave(F32 x) {
  const Tag<float> tag;
  const auto is_near = hn::Le(hn::Abs(x), splat(39000.0F));
  const F32 near = kSine ? hn::Sin(tag, x) : hn::Cos(tag, x);
  if (hn::AllTrue(tag, is_near)) return near;
  return hn::IfThenElse(is_near, near, by_lanes(x, [](float lane) {
                          return kSine ? std::sin(lane) : std::cos(lane);
                        }));
}

// From expm1(2 |x|), which is accurate near 0. Past the bound the result rounds to 1.
HWY_INLINE F32 tanh(F32 x) {
  const F32 twice = at_most(hn::Abs(x + x), 20);
  const F32 exponent = nearest_exponent(twice);
  const F32 power = power_of_two(exponent);
  const F32 growth =
      hn::MulAdd(expm1_fraction(twice, exponent - splat(kRounder)), power, power - splat(1.0F));
  return hn::CopySignToAbs(growth / (growth + splat(2.0F)), x);
}

// 1 + exp(-x). It is infinite where its reciprocal would be subnormal.
HWY_INLINE F32 sigmoid_divisor(F32 x) {
  x = at_most(at_least(hn::Neg(x), -88), 89);
  const F32 exponent = nearest_exponent(x);
  return hn::MulAdd(exp_fraction(x, exponent - splat(kRounder)), power_of_two(exponent),
                    splat(1.0F));
}

HWY_INLINE F32 sigmoid(F32 x) { return splat(1.0F) / sigmoid_divisor(x); }

// Past the bounds of these two the gate is flat, and an infinity times its 0 would be NaN.
HWY_INLINE F32 silu(F32 x) { return at_least(x, -1000) / sigmoid_divisor(x); }

HWY_INLINE F32 silu_slope(F32 x) {
  const F32 gate = sigmoid(x);
  return gate * hn::MulAdd(at_most(at_least(x, -1000), 1000), splat(1.0F) - gate, splat(1.0F));
}

// The standard normal distribution at the distance a = |x|: the mass beyond it is `bell * ratio`.
struct NormalTail {
  F32 distance;
  F32 bell;  // exp(-a^2 / 2)
  F32 ratio;

  // The bound makes n below exactly -127, and so `bell` exactly 0.
  HWY_INLINE explicit NormalTail(F32 x) : distance(at_most(hn::Abs(x), 13.27)) {
    const F32 scaled = distance * splat(-0.5F * std::numbers::log2e_v<float>);
    const F32 rounded = hn::MulAdd(scaled, distance, splat(kRounder));
    const F32 fraction = hn::MulAdd(scaled, distance, splat(kRounder) - rounded);
    bell = power_of_two(rounded) * polynomial(fraction, 1.00000007F, 0.693146967F, 0.240221196F,
                                              0.0555071328F, 0.00967554668F, 0.00132764872F);
    const F32 t = splat(1.0F) / hn::MulAdd(distance, splat(0.265F), splat(1.0F));
    ratio = t * polynomial(t, 0.105599849F, 0.107836597F, 0.0829474948F, 0.142491052F,
                           -0.0663598039F, 0.195270921F, -0.0677864215F);
  }
};

HWY_INLINE F32 gelu(F32 x) {
  const NormalTail tail(x);
  return hn::NegMulAdd(tail.distance * tail.bell, tail.ratio, relu(x));
}

HWY_INLINE F32 gelu_slope(F32 x) {
  constexpr float kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const NormalTail tail(x);
  const F32 on_the_left = tail.bell * hn::NegMulAdd(tail.distance, splat(kPeakDensity), tail.ratio);
  return hn::IfThenElse(hn::Gt(x, splat(0.0F)), splat(1.0F) - on_the_left, on_the_left);
}

HWY_INLINE F32 erf(F32 x) {
  const NormalTail tail(x * splat(std::numbers::sqrt2_v<float>));
  const F32 far = hn::CopySign(hn::NegMulAdd(tail.bell + tail.bell, tail.ratio, splat(1.0F)), x);
  // Near zero that subtraction cancels, and Taylor's series does not.
  const F32 series =
      polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const F32 near = x * series * splat(2 * std::numbers::inv_sqrtpi_v<float>);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.5F)), near, far);
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
