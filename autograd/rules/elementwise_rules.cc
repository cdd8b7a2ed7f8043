#include <numbers>

#include "reel/autograd/rules/derivative.h"
#include "reel/core/dispatch/transfer.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

// Makes a rule of the derivative of y = f(x), given as a function of both.
template <typename Slope>
auto unary(Slope /*slope*/) {
  return [](const Entry& e, std::size_t, const Tensor& d) {
    return chain(d, Slope{}(e.input(0), e.result()));
  };
}

Tensor unchanged(const Entry& /*e*/, std::size_t /*i*/, const Tensor& d) { return d; }

Tensor flat(const Entry& /*e*/, std::size_t /*i*/, const Tensor& d) { return zeros_like(d); }

Tensor times_other(const Entry& e, std::size_t i, const Tensor& d) {
  return chain(d, e.input(1 - i));
}

// The input that lost gets nothing, and each of two that tie gets half.
Tensor to_winner(const Tensor& lost, const Entry& e, const Tensor& d) {
  return where(lost, 0, where(e.input(0) == e.input(1), 0.5 * d, d));
}

Tensor pow_rule(const Entry& e, std::size_t i, const Tensor& d) {
  const Tensor& base = e.input(0);
  const Tensor& exponent = e.input(1);
  // x^0 is flat in x, and 0^y in y, although each formula has an infinite factor there.
  if (i == 0) return chain(d, chain(exponent, pow(base, exponent - 1)));
  return chain(d, e.result() * log(where(logical_and(base == 0, exponent >= 0), 1, base)));
}

// A coordinate over the length of its vector, and 0 at the origin.
Tensor over_length(const Tensor& coordinate, const Tensor& length) {
  return coordinate / where(length == 0, 1, length);
}

Tensor atan2_rule(const Entry& e, std::size_t i, const Tensor& d) {
  const Tensor length = hypot(e.input(0), e.input(1));
  const Tensor other = i == 0 ? e.input(1) : -e.input(0);
  return chain(d, where(isinf(length), 0, over_length(over_length(other, length), length)));
}

void add_arithmetic(DerivativeTable& t) {
  t[kAdd].scale = unchanged;
  t[kSubtract].scale = [](const Entry&, std::size_t i, const Tensor& d) { return i == 0 ? d : -d; };
  t[kNegative].scale = [](const Entry&, std::size_t, const Tensor& d) { return -d; };
  t[kMultiply].scale = times_other;
  t[kChain].scale = times_other;
  t[kDivide].scale = [](const Entry& e, std::size_t i, const Tensor& d) {
    return chain(d, (i == 0 ? TensorOrScalar(1) : -e.result()) / e.input(1));
  };
  t[kRemainder].scale = [](const Entry& e, std::size_t i, const Tensor& d) {
    return i == 0 ? d : chain(d, (e.result() - e.input(0)) / e.input(1));
  };
  t[kPow].scale = pow_rule;
  t[kMaximum].scale = [](const Entry& e, std::size_t i, const Tensor& d) {
    return to_winner(e.input(i) < e.input(1 - i), e, d);
  };
  t[kMinimum].scale = [](const Entry& e, std::size_t i, const Tensor& d) {
    return to_winner(e.input(i) > e.input(1 - i), e, d);
  };
  t[kAbs].scale = unary([](const Tensor& x, const Tensor&) { return sign(x); });
  t[kSign].scale = flat;
  t[kFloor].scale = flat;
  t[kRound].scale = flat;
}

void add_selection(DerivativeTable& t) {
  t[kWhere].scale = [](const Entry& e, std::size_t i, const Tensor& d) {
    return i == 1 ? where(e.input(0), d, 0) : where(e.input(0), 0, d);
  };
  t[kCopy].scale = unchanged;
  t[kTo].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return d.to(e.input(0).device());
  };
  t[kCast].transpose = [](const Entry& e, std::size_t, const Tensor& d) {
    return cast(d, e.input(0).dtype());
  };
  t[kReal].transpose = [](const Entry&, std::size_t, const Tensor& d) {
    return make_complex(d, 0);
  };
  t[kImag].transpose = [](const Entry&, std::size_t, const Tensor& d) {
    return make_complex(0, d);
  };
  t[kComplex].transpose = [](const Entry&, std::size_t i, const Tensor& d) {
    return i == 0 ? real(d) : imag(d);
  };
}

void add_math(DerivativeTable& t) {
  t[kExp].scale = unary([](const Tensor&, const Tensor& y) { return y; });
  t[kLog].scale = unary([](const Tensor& x, const Tensor&) { return 1 / x; });
  t[kExpm1].scale = unary([](const Tensor& x, const Tensor&) { return exp(x); });
  t[kLog1p].scale = unary([](const Tensor& x, const Tensor&) { return 1 / (1 + x); });
  t[kSin].scale = unary([](const Tensor& x, const Tensor&) { return cos(x); });
  t[kCos].scale = unary([](const Tensor& x, const Tensor&) { return -sin(x); });
  t[kAtan2].scale = atan2_rule;
  t[kHypot].scale = [](const Entry& e, std::size_t i, const Tensor& d) {
    return chain(d, over_length(e.input(i), e.result()));
  };
  t[kSqrt].scale = unary([](const Tensor&, const Tensor& y) { return 0.5 / y; });
  t[kTanh].scale = unary([](const Tensor&, const Tensor& y) { return 1 - square(y); });
  t[kErf].scale = unary([](const Tensor& x, const Tensor&) {
    return 2 * std::numbers::inv_sqrtpi * exp(-square(x));
  });
  t[kSigmoid].scale = unary([](const Tensor&, const Tensor& y) { return y * (1 - y); });
  t[kGelu].scale = unary([](const Tensor& x, const Tensor&) { return apply(kGeluSlope, {x}); });
  t[kSilu].scale = unary([](const Tensor& x, const Tensor&) { return apply(kSiluSlope, {x}); });
  t[kRelu].scale = [](const Entry& e, std::size_t, const Tensor& d) {
    return where(e.result() <= 0, 0, d);
  };
}

void add_special_functions(DerivativeTable& t) {
  t[kErfc].scale = unary([](const Tensor& x, const Tensor&) {
    return -2 * std::numbers::inv_sqrtpi * exp(-square(x));
  });
  t[kErfinv].scale = unary([](const Tensor&, const Tensor& y) {
    return 0.5 / std::numbers::inv_sqrtpi * exp(square(y));
  });
  t[kLgamma].scale = unary([](const Tensor& x, const Tensor&) { return digamma(x); });
  t[kDigamma].scale = unary([](const Tensor& x, const Tensor&) { return trigamma(x); });
}

void add_elementwise_rules(DerivativeTable& table) {
  add_special_functions(table);
  add_arithmetic(table);
  add_selection(table);
  add_math(table);
}

REEL_AT_START void register_elementwise_rules() { register_rules(add_elementwise_rules); }

}  // namespace
}  // namespace reel::internal
