#include <complex>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "tests/op_table/op_cases.h"

namespace reel::test {
namespace {

// A row whose shapes are chosen for it.
struct Formula {
  std::string name;
  decltype(OpCase::expression) expression;
  std::string reference;
  int traits = 0;
};

std::vector<Formula> unary() {
  return {
      {"negative", OP(-a), "-a", kNumbers},
      {"abs", OP(abs(a)), "abs(a)", kNumbers},
      {"sign", OP(sign(a)), "np.sign(a)", kIntegers},
      {"square", OP(square(a)), "a * a", kNumbers},
      {"cube", OP(pow(a, 3)), "a**3", kNumbers},
      {"reciprocal", OP(reciprocal(a)), "1 / a", kComplex},
      {"floor", OP(floor(a)), "np.floor(a)", kIntegers},
      {"ceil", OP(ceil(a)), "np.ceil(a)", kIntegers},
      {"trunc", OP(trunc(a)), "np.trunc(a)", kIntegers},
      {"round", OP(round(a)), "np.round(a)", kIntegers},
      {"clip", OP(clip(a, 1, 5)), "np.clip(a, 1, 5)", kIntegers},
      {"cast", OP(cast(cast(4 * a, DType::kI32), a.dtype()) * a), "np.trunc(4 * a) * a"},
      {"scale_real", OP(scale_real(a, 3)), "3 * a", kNumbers},

      {"exp", OP(exp(a)), "np.exp(a)", kComplex},
      {"exp2", OP(exp2(a)), "np.exp2(a)"},
      {"expm1", OP(expm1(a)), "np.expm1(a)"},
      {"log", OP(log(a)), "np.log(a)", kPositive | kComplex},
      {"log2", OP(log2(a)), "np.log2(a)", kPositive},
      {"log10", OP(log10(a)), "np.log10(a)", kPositive},
      {"log1p", OP(log1p(a / 2)), "np.log1p(a / 2)"},
      {"sqrt", OP(sqrt(a)), "np.sqrt(a)", kPositive | kComplex},
      {"rsqrt", OP(rsqrt(a)), "1 / np.sqrt(a)", kPositive | kComplex},
      {"erf", OP(erf(a)), "torch.erf(a)"},

      {"sin", OP(sin(4 * a)), "np.sin(4 * a)"},
      {"cos", OP(cos(4 * a)), "np.cos(4 * a)"},
      {"tan", OP(tan(a / 2)), "np.tan(a / 2)"},
      {"asin", OP(asin(a / 2)), "np.asin(a / 2)"},
      {"acos", OP(acos(a / 2)), "np.acos(a / 2)"},
      {"atan", OP(atan(a)), "np.atan(a)"},
      {"sinh", OP(sinh(a)), "np.sinh(a)"},
      {"cosh", OP(cosh(a)), "np.cosh(a)"},
      {"tanh", OP(tanh(a)), "np.tanh(a)"},
      {"asinh", OP(asinh(a)), "np.asinh(a)"},
      {"acosh", OP(acosh(8 * a)), "np.acosh(8 * a)", kPositive},
      {"atanh", OP(atanh(a / 2)), "np.atanh(a / 2)"},

      {"relu", OP(relu(a)), "F.relu(a)", kIntegers},
      {"leaky_relu", OP(leaky_relu(a)), "F.leaky_relu(a)"},
      {"elu", OP(elu(a, 0.7)), "F.elu(a, 0.7)"},
      {"selu", OP(selu(a)), "F.selu(a)"},
      {"sigmoid", OP(sigmoid(a)), "F.sigmoid(a)"},
      {"log_sigmoid", OP(log_sigmoid(a)), "F.logsigmoid(a)"},
      {"softplus", OP(softplus(a)), "F.softplus(a)"},
      {"silu", OP(silu(a)), "F.silu(a)"},
      {"mish", OP(mish(a)), "F.mish(a)"},
      {"hardsigmoid", OP(hardsigmoid(4 * a)), "F.hardsigmoid(4 * a)"},
      {"hardswish", OP(hardswish(4 * a)), "F.hardswish(4 * a)"},
      {"gelu", OP(gelu(a)), "F.gelu(a)"},
      {"gelu_tanh", OP(gelu_tanh(a)), "F.gelu(a, approximate='tanh')"},
      {"gelu_slope", OP(internal::apply(internal::kGeluSlope, {a})), "gelu_slope(a)"},
      {"silu_slope", OP(internal::apply(internal::kSiluSlope, {a})), "silu_slope(a)"},

      {"real", OP(real(a)), "a.real", kComplex},
      {"imag", OP(imag(a)), "a.imag", kComplex},
      {"conj", OP(conj(a)), "a.conj()", kComplex},
      {"angle", OP(angle(a)), "np.angle(a)", kComplex},

      {"isnan", OP(isnan(sqrt(a))), "np.isnan(np.sqrt(a))"},
      {"isinf", OP(isinf(1 / relu(a))), "a < 0"},
      {"isfinite", OP(isfinite(log(a))), "np.isfinite(np.log(a))"},
      {"logical_not", OP(!(a > 1)), "~(a > 1)", kIntegers},
      {"bitwise_not", OP(~cast(a, DType::kI32)), "~a.astype(int)"},
  };
}

Tensor bits(const Tensor& x) { return cast(64 * x, DType::kI32); }

std::vector<Formula> binary() {
  return {
      {"add", OP(a + b), "a + b", kNumbers},
      {"subtract", OP(a - b), "a - b", kNumbers},
      {"multiply", OP(a * b), "a * b", kNumbers},
      {"divide", OP(a / b), "a / b", kComplex},
      {"remainder", OP(a % b), "a % b"},
      {"floor_divide", OP(floor_divide(a, b)), "a // b", kIntegers},
      {"pow", OP(pow(a, b)), "a**b", kPositive | kNumbers},
      {"maximum", OP(maximum(a, b)), "np.maximum(a, b)", kIntegers},
      {"minimum", OP(minimum(a, b)), "np.minimum(a, b)", kIntegers},
      {"atan2", OP(atan2(a, b)), "np.atan2(a, b)"},
      {"hypot", OP(hypot(a, b)), "np.hypot(a, b)"},
      {"logaddexp", OP(logaddexp(a, b)), "np.logaddexp(a, b)"},
      {"chain", OP(internal::chain(a, b)), "a * b"},
      {"make_complex", OP(make_complex(a, b)), "a + 1j * b", kNoHalves},
      {"less", OP(stack({a<b, a <= b, a> b, a >= b})), "np.stack([a<b, a<=b, a>b, a>=b])",
       kIntegers},
      {"equal", OP(stack({a == b, a != b})), "np.stack([a == b, a != b])", kNumbers},
      {"bitwise", OP(stack({bits(a) & bits(b), bits(a) | bits(b), bits(a) ^ bits(b)})),
       "np.stack([(i := (64 * a).astype(int)) & (j := (64 * b).astype(int)), i | j, i ^ j])"},
  };
}

}  // namespace

OpCases elementwise_rows() {
  using namespace std::complex_literals;
  OpCases rows = {
      {"where",
       {{3, 9}, {9}, {3, 1}},
       OP(where(real(a) > 1, b, c)),
       "np.where(a.real > 1, b, c)",
       kNumbers},
      {"clip_by_tensors", {{3, 9}, {9}, {3, 1}}, OP(clip(a, b, c)), "np.clip(a, b, c)", kIntegers},
      {"logical",
       {{3, 5}, {5}},
       OP(stack(
           {logical_and(relu(a), b > 0), logical_or(relu(a), b > 0), logical_xor(relu(a), b > 0)})),
       "np.stack([(a > 0) & (b > 0), (a > 0) | (b > 0), (a > 0) ^ (b > 0)])",
       kIntegers},
      {"isclose",
       {{3, 9}, {9}},
       OP(isclose(a, b, 0.5, 0.3)),
       "np.isclose(a, b, 0.5, 0.3)",
       kNumbers},
      {"polar", {{7}, {7}}, OP(polar(a, 2 * b)), "a * np.exp(2j * b)", kNoHalves},
      {"complex_in_every_quadrant",
       {{13}, {13}},
       OP(stack({sqrt(make_complex(a, b)), log(make_complex(a, b))})),
       "np.stack([np.sqrt(a + 1j * b), np.log(a + 1j * b)])",
       kNoHalves},
      {"scale_complex",
       {{5}, {5}},
       OP(scale_complex(make_complex(a, b), 2.0 - 3i)),
       "(a + 1j * b) * (2 - 3j)",
       kNoHalves},
      {"stop_gradient", {{4}}, OP(a * stop_gradient(sign(a))), "abs(a)", kIntegers},
      {"elementwise_on_nothing", {{0, 3}, {3}}, OP(exp(a) * b), "np.exp(a) * b", kComplex},
  };
  for (const auto& [name, expression, reference, traits] : unary()) {
    rows.push_back({name, {{19}}, expression, reference, traits});
  }
  for (const auto& [name, expression, reference, traits] : binary()) {
    rows.push_back({name, {{19}, {19}}, expression, reference, traits});
    rows.push_back({name + "_broadcast", {{2, 1, 5}, {2, 1}}, expression, reference, traits});
    rows.push_back({name + "_scalar", {{5}, {}}, expression, reference, traits});
  }
  return rows;
}

}  // namespace reel::test
