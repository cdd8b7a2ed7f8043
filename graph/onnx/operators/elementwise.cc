#include <functional>
#include <limits>

#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/graph/onnx/operators.h"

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
    for (const Tensor& input : call.inputs()) result = result.defined() ? f(result, input) : input;
    return result;
  };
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

// The exponent may have another dtype, and the result has that of the base.
Tensor power(NodeCall& call) {
  const Tensor base = call[0];
  const Tensor exponent = call[1];
  if (exponent.rank() == 0 && !data_of(exponent).is_traced() && call.number(1).real() == 2)
    return square(base);
  const DType dtype = is_integer(base.dtype()) && is_floating(exponent.dtype())
                          ? DType::kF64
                          : wide_dtype(base.dtype());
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
      {"Mean", 1, [](NodeCall& call) { return folded(std::plus())(call) / call.inputs().size(); }},
      {"Min", 1, folded(minimum)},
      {"Sum", 1, folded(std::plus())},

      {"Cast", 6,
       [](NodeCall& call) {
         return cast_to(call, dtype_numbered(call.attribute<std::int64_t>("to")));
       }},
      {"CastLike", 15, [](NodeCall& call) { return cast_to(call, call[1].dtype()); }},
      {"Celu", 12,
       [](NodeCall& call) {
         const double alpha = call.real_or("alpha", 1);
         return where(call[0] > 0, call[0], alpha * expm1(call[0] / alpha));
       }},
      {"Clip", 6, clipped},
      {"Elu", 1, [](NodeCall& call) { return elu(call[0], call.real_or("alpha", 1)); }},
      {"Gelu", 20,
       [](NodeCall& call) {
         return call.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_tanh(call[0])
                                                                       : gelu(call[0]);
       }},
      {"HardSigmoid", 1,
       [](NodeCall& call) {
         return clip(call[0] * call.real_or("alpha", 0.2F) + call.real_or("beta", 0.5F), 0, 1);
       }},
      {"Identity", 1, [](NodeCall& call) { return call[0]; }},
      {"IsInf", 10, is_infinite},
      {"LeakyRelu", 1,
       [](NodeCall& call) { return leaky_relu(call[0], call.real_or("alpha", 0.01F)); }},
      {"PRelu", 7, [](NodeCall& call) { return where(call[0] < 0, call[0] * call[1], call[0]); }},
      {"Selu", 6,
       [](NodeCall& call) {
         return elu(call[0], call.real_or("alpha", 1.6732632F)) * call.real_or("gamma", 1.050701F);
       }},
      {"Shrink", 9, shrunk},
      {"Softsign", 1, [](NodeCall& call) { return call[0] / (1 + abs(call[0])); }},
      {"ThresholdedRelu", 10,
       [](NodeCall& call) { return where(call[0] > call.real_or("alpha", 1), call[0], 0); }},
      {"Where", 9, [](NodeCall& call) { return where(call[0], call[1], call[2]); }},
  };
}

}  // namespace reel::internal::onnx
