#include "reel/core/ops/nn/activations.h"

#include <numbers>

#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {
namespace {

template <Tensor (*formula)(const Tensor&)>
OpSpec fused_function(std::string_view name) {
  OpSpec spec = float_function(name);
  spec.decompose = [](const Attributes&, std::span<const Tensor> in) -> Tensors {
    return {formula(in[0])};
  };
  return spec;
}

Tensor normal_cdf(const Tensor& x) { return 0.5 * (1 + erf(x / std::numbers::sqrt2)); }
Tensor normal_pdf(const Tensor& x) {
  return exp(-0.5 * square(x)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// x times a gate between 0 and 1. A shut gate gives 0 even for -inf.
Tensor gated(const Tensor& x, const Tensor& gate) { return chain(gate, x); }

// What a gate may take for x. Past these bounds it is flat, and infinities would spoil its slope.
Tensor bounded(const Tensor& x) { return minimum(maximum(x, -1000), 1000); }

Tensor gelu_formula(const Tensor& x) { return gated(x, normal_cdf(x)); }
Tensor gelu_slope_formula(const Tensor& x) { return normal_cdf(x) + gated(x, normal_pdf(x)); }

Tensor silu_formula(const Tensor& x) { return gated(x, sigmoid(bounded(x))); }
Tensor silu_slope_formula(const Tensor& x) {
  const Tensor u = bounded(x);
  const Tensor gate = sigmoid(u);
  return gate * (1 + u * (1 - gate));
}

}  // namespace

REEL_EARLY const Op kSigmoid(float_function("sigmoid"));
REEL_EARLY const Op kRelu(elementwise("relu", 1, Domain::kNumbers));
REEL_EARLY const Op kGelu(fused_function<gelu_formula>("gelu"));
REEL_EARLY const Op kGeluSlope(fused_function<gelu_slope_formula>("gelu_slope"));
REEL_EARLY const Op kSilu(fused_function<silu_formula>("silu"));
REEL_EARLY const Op kSiluSlope(fused_function<silu_slope_formula>("silu_slope"));

}  // namespace internal

using namespace internal;

Tensor relu(const Tensor& x) { return apply(kRelu, {x}); }
Tensor sigmoid(const Tensor& x) { return apply(kSigmoid, {x}); }
Tensor gelu(const Tensor& x) { return apply(kGelu, {x}); }
Tensor silu(const Tensor& x) { return apply(kSilu, {x}); }

Tensor softplus(const Tensor& x) {
  // Selections, not `relu` and `abs`, whose kinks would spoil the derivatives at 0.
  return of_floats("softplus", x, [](const Tensor& t) {
    const Tensor positive = t > 0;
    return where(positive, t, 0) + log1p(exp(where(positive, -t, t)));
  });
}

Tensor log_sigmoid(const Tensor& x) {
  return of_floats("log_sigmoid", x, [](const Tensor& t) { return -softplus(-t); });
}

Tensor mish(const Tensor& x) {
  return of_floats("mish", x, [](const Tensor& t) { return gated(t, tanh(softplus(bounded(t)))); });
}

Tensor gelu_tanh(const Tensor& x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel below zero.
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return of_floats("gelu_tanh", x, [](const Tensor& t) {
    const Tensor u = bounded(t);
    return gated(t, sigmoid(kScale * u * (1 + 0.044715 * square(u))));
  });
}

Tensor relu6(const Tensor& x) {
  return of_floats("relu6", x, [](const Tensor& t) { return where(t >= 6, 6, relu(t)); });
}

Tensor hardsigmoid(const Tensor& x) {
  return of_floats("hardsigmoid", x, [](const Tensor& t) {
    return where(t <= -3, 0, where(t >= 3, 1, (t + 3) / 6));
  });
}

Tensor hardswish(const Tensor& x) {
  return of_floats("hardswish", x, [](const Tensor& t) { return gated(t, hardsigmoid(t)); });
}

Tensor leaky_relu(const Tensor& x) { return leaky_relu(x, 0.01); }
Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return of_floats("leaky_relu", x,
                   [&](const Tensor& t) { return where(t > 0, t, negative_slope * t); });
}

Tensor elu(const Tensor& x) { return elu(x, 1); }
Tensor elu(const Tensor& x, double alpha) {
  return of_floats("elu", x, [&](const Tensor& t) { return where(t > 0, t, alpha * expm1(t)); });
}

Tensor selu(const Tensor& x) {
  return of_floats("selu", x,
                   [](const Tensor& t) { return 1.0507009873554805 * elu(t, 1.6732632423543772); });
}

}  // namespace reel
