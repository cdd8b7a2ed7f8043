#include "reel/core/ops/math.h"

#include <numbers>

#include "reel/core/apply.h"
#include "reel/core/ops/arithmetic.h"
#include "reel/core/ops/elementwise.h"
#include "reel/core/primitives.h"

namespace reel {
namespace internal {
namespace {

OpSpec function(std::string_view name) { return elementwise(name, 1, Domain::kFloats); }

template <Tensor (*formula)(const Tensor&)>
OpSpec fused_function(std::string_view name) {
  OpSpec spec = function(name);
  spec.decompose = [](const Attributes&, std::span<const Tensor> in) -> Tensors {
    return {formula(in[0])};
  };
  return spec;
}

Tensor normal_cdf(const Tensor& x) { return 0.5 * (1 + erf(x / std::numbers::sqrt2)); }
Tensor normal_pdf(const Tensor& x) {
  return exp(-0.5 * square(x)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}
Tensor gelu_formula(const Tensor& x) { return x * normal_cdf(x); }
Tensor gelu_slope_formula(const Tensor& x) { return normal_cdf(x) + x * normal_pdf(x); }

}  // namespace

REEL_EARLY const Op kExp(function("exp"));
REEL_EARLY const Op kLog(function("log"));
REEL_EARLY const Op kSqrt(function("sqrt"));
REEL_EARLY const Op kTanh(function("tanh"));
REEL_EARLY const Op kErf(function("erf"));
REEL_EARLY const Op kSigmoid(function("sigmoid"));
REEL_EARLY const Op kRelu(elementwise("relu", 1, Domain::kNumbers));
REEL_EARLY const Op kGelu(fused_function<gelu_formula>("gelu"));
REEL_EARLY const Op kGeluSlope(fused_function<gelu_slope_formula>("gelu_slope"));

}  // namespace internal

using namespace internal;

Tensor exp(const Tensor& x) { return apply(kExp, {x}); }
Tensor log(const Tensor& x) { return apply(kLog, {x}); }
Tensor sqrt(const Tensor& x) { return apply(kSqrt, {x}); }
Tensor rsqrt(const Tensor& x) { return 1 / sqrt(x); }
Tensor tanh(const Tensor& x) { return apply(kTanh, {x}); }
Tensor erf(const Tensor& x) { return apply(kErf, {x}); }
Tensor sigmoid(const Tensor& x) { return apply(kSigmoid, {x}); }
Tensor silu(const Tensor& x) { return x * sigmoid(x); }
Tensor relu(const Tensor& x) { return apply(kRelu, {x}); }
Tensor gelu(const Tensor& x) { return apply(kGelu, {x}); }

}  // namespace reel
