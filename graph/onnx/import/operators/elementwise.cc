#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/import/operators.h"

namespace reel::internal::onnx {
namespace {

auto unary(Tensor (*f)(const Tensor&)) {
  return [f](NodeCall& call) { return f(call[0]); };
}

auto binary(auto f) {
  return [f](NodeCall& call) { return f(call[0], call[1]); };
}

auto folded(auto f) {
  return [f](NodeCall& call) {
    Tensor result;
    for (const Tensor& input : call.inputs()) {
      check_same_dtype(call.type(), call[0].dtype(), input.dtype());
      result = result.defined() ? f(result, widened(input)) : widened(input);
    }
    return narrowed(result, call[0].dtype());
  };
}

Tensor mean_of_inputs(NodeCall& call) {
  std::vector<Tensor> inputs = call.inputs();
  Shape shape;
  for (const Tensor& input : inputs) shape = broadcast_shapes(shape, input.shape());
  for (Tensor& input : inputs) input = broadcast_to(input, shape);
  return mean(stack(inputs), 0);
}

Tensor cast_to(NodeCall& call, DType dtype) {
  // These bear only on 8-bit floats, which Reel lacks.
  call.flag("saturate");
  call.choice("round_mode", {"up", "down", "nearest"});
  if (call.opset() < 19 && dtype == DType::kBF16 && call[0].dtype() > DType::kBF16)
    refuse(
        "before opset 19, ONNX's own cases cut a float to BFLOAT16 where later ones round it; "
        "export at 19 or later");
  return cast(call[0], dtype);
}

// A large odd integer is even once it is a float, which would lose the sign of a negative base.
Tensor whole_power(const Tensor& base, const Tensor& exponent) {
  const Tensor rounded = cast(exponent, base.dtype());
  const Tensor lost_its_parity = (exponent % 2 != 0) & (rounded % 2 == 0);
  const Tensor has_minus_sign = (base < 0) | (1 / base < 0);
  const Tensor power = pow(base, rounded);
  return where(lost_its_parity & has_minus_sign, -power, power);
}

// A dtype that holds the values of both.
DType dtype_of_power(DType base, DType exponent) {
  if (is_floating(base)) return std::max(wide_dtype(base), wide_dtype(exponent));
  if (is_floating(exponent)) return DType::kF64;
  return base == exponent ? base : DType::kI64;
}

// The exponent may have another dtype, and the result has that of the base.
Tensor power(NodeCall& call) {
  constexpr double kExactInAFloat = 1 << 24;
  const Tensor base = call[0];
  const Tensor exponent = call[1];
  const bool is_known = exponent.rank() == 0 && !data_of(exponent).is_traced();
  const double known = is_known ? call.number(1).real() : kInfinity;
  if (known == 2) return square(base);
  const DType dtype = dtype_of_power(base.dtype(), exponent.dtype());
  if (is_floating(dtype) && is_integer(exponent.dtype()) && std::abs(known) > kExactInAFloat)
    return cast(whole_power(cast(base, dtype), exponent), base.dtype());
  return cast(pow(cast(base, dtype), cast(exponent, dtype)), base.dtype());
}

// The sign is the dividend's with "fmod", and otherwise the divisor's.
Tensor modulo(NodeCall& call) {
  const Tensor a = call[0];
  const Tensor b = call[1];
  if (call.flag("fmod")) return is_integer(a.dtype()) ? a % b : sign(a) * (abs(a) % abs(b));
  const Tensor rest = a % b;
  return where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);
}

Tensor clipped(NodeCall& call) {
  Tensor x = call[0];
  if (call.opset() < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return clip(x, call.real_or("min", -kLargest), call.real_or("max", kLargest));
  }
  if (call.has(1)) x = where(x < call[1], call[1], x);
  return call.has(2) ? where(x > call[2], call[2], x) : x;
}

Tensor is_infinite(NodeCall& call) {
  const Tensor x = call[0];
  return isinf(x) & (((x > 0) & call.flag("detect_positive", true)) |
                     ((x < 0) & call.flag("detect_negative", true)));
}

// An operator of several steps, whose halves are rounded once, at its end.
auto activation(Tensor (*formula)(NodeCall& call, const Tensor& x)) {
  return [formula](NodeCall& call) {
    return narrowed(formula(call, widened(call[0])), call[0].dtype());
  };
}

Tensor shrunk(NodeCall& call) {
  const Tensor x = call[0];
  const double bias = call.real_or("bias", 0);
  const double bound = call.real_or("lambd", 0.5);
  return where(x < -bound, x + bias, where(x > bound, x - bias, 0));
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", 1, unary(abs)},
      {"Acos", 7, unary(acos)},
      {"Acosh", 9, unary(acosh)},
      {"Asin", 7, unary(asin)},
      {"Asinh", 9, unary(asinh)},
      {"Atan", 7, unary(atan)},
      {"Atanh", 9, unary(atanh)},
      {"BitwiseNot", 18, unary(operator~)},
      {"Ceil", 1, unary(ceil)},
      {"Cos", 7, unary(cos)},
      {"Cosh", 9, unary(cosh)},
      {"Erf", 9, unary(erf)},
      {"Exp", 1, unary(exp)},
      {"Floor", 1, unary(floor)},
      {"HardSwish", 14, unary(hardswish)},
      {"IsNaN", 9, unary(isnan)},
      {"Log", 1, unary(log)},
      {"Mish", 18, unary(mish)},
      {"Neg", 1, unary(operator-)},
      {"Not", 1, unary(logical_not)},
      {"Reciprocal", 1, unary(reciprocal)},
      {"Relu", 1, unary(relu)},
      {"Round", 11, unary(round)},
      {"Sigmoid", 1, unary(sigmoid)},
      {"Sign", 9, unary(sign)},
      {"Sin", 7, unary(sin)},
      {"Sinh", 9, unary(sinh)},
      {"Softplus", 1, unary(softplus)},
      {"Sqrt", 1, unary(sqrt)},
      {"Tan", 7, unary(tan)},
      {"Tanh", 1, unary(tanh)},

      // Before opset 7 these broadcast by attributes, which are refused.
      {"Add", 1, binary(std::plus())},
      {"And", 1, binary(logical_and)},
      {"BitwiseAnd", 18, binary(std::bit_and())},
      {"BitwiseOr", 18, binary(std::bit_or())},
      {"BitwiseXor", 18, binary(std::bit_xor())},
      {"Div", 1, binary(std::divides())},
      {"Equal", 1, binary(std::equal_to())},
      {"Greater", 1, binary(std::greater())},
      {"GreaterOrEqual", 12, binary(std::greater_equal())},
      {"Less", 1, binary(std::less())},
      {"LessOrEqual", 12, binary(std::less_equal())},
      {"Mod", 10, modulo},
      {"Mul", 1, binary(std::multiplies())},
      {"Or", 1, binary(logical_or)},
      {"Pow", 1, power},
      {"Sub", 1, binary(std::minus())},
      {"Xor", 1, binary(logical_xor)},

      {"Max", 1, folded(maximum)},
      {"Mean", 1, mean_of_inputs},
      {"Min", 1, folded(minimum)},
      {"Sum", 1, folded(std::plus())},

      {"Cast", 6,
       [](NodeCall& call) {
         return cast_to(call, dtype_numbered(call.attribute<std::int64_t>("to")));
       }},
      {"CastLike", 15, [](NodeCall& call) { return cast_to(call, call[1].dtype()); }},
      {"Celu", 12, activation([](NodeCall& call, const Tensor& x) {
         const double alpha = call.real_or("alpha", 1);
         return where(x > 0, x, alpha * expm1(x / alpha));
       })},
      {"Clip", 6, clipped},
      {"Elu", 1, [](NodeCall& call) { return elu(call[0], call.real_or("alpha", 1)); }},
      {"Gelu", 20,
       [](NodeCall& call) {
         return call.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_tanh(call[0])
                                                                       : gelu(call[0]);
       }},
      {"HardSigmoid", 1, activation([](NodeCall& call, const Tensor& x) {
         return clip(x * call.real_or("alpha", 0.2F) + call.real_or("beta", 0.5F), 0, 1);
       })},
      {"Identity", 1, [](NodeCall& call) { return call[0]; }},
      {"IsInf", 10, is_infinite},
      {"LeakyRelu", 1,
       [](NodeCall& call) { return leaky_relu(call[0], call.real_or("alpha", 0.01F)); }},
      {"PRelu", 7, [](NodeCall& call) { return where(call[0] < 0, call[0] * call[1], call[0]); }},
      {"Selu", 6, activation([](NodeCall& call, const Tensor& x) {
         return elu(x, call.real_or("alpha", 1.6732632F)) * call.real_or("gamma", 1.050701F);
       })},
      {"Shrink", 9, shrunk},
      {"Softsign", 1, activation([](NodeCall&, const Tensor& x) { return x / (1 + abs(x)); })},
      {"ThresholdedRelu", 10,
       [](NodeCall& call) { return where(call[0] > call.real_or("alpha", 1), call[0], 0); }},
      {"Where", 9, [](NodeCall& call) { return where(call[0], call[1], call[2]); }},
  };
}

}  // namespace reel::internal::onnx
