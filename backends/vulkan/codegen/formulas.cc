#include "reel/backends/vulkan/codegen/formulas.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/library.h"
#include "reel/core/ir/primitives.h"

namespace reel::internal::vulkan {
namespace {

using absl::StrCat;

struct Formula {
  const char* floats = nullptr;
  const char* integers = nullptr;  // Where it differs.
};

// None has a real literal, whose type a program of several dtypes could not tell.
OpTable<Formula> make_formulas() {
  OpTable<Formula> t;
  t[kAdd] = {"$0 + $1", "plus_T($0, $1)"};
  t[kSubtract] = {"$0 - $1", "wrap_T($0 - $1)"};
  t[kMultiply] = {"$0 * $1", "wrap_T($0 * $1)"};
  t[kDivide] = {"divide_T($0, $1)", "quotient_T($0, $1)"};
  t[kRemainder] = {"remainder_T($0, $1)", "$1 == T(0) ? $1 : wrap_T($0 - quotient_T($0, $1) * $1)"};
  t[kPow] = {"pow_T($0, $1)", "whole_power_T($0, $1)"};
  t[kMaximum] = {"$0 > $1 || is_nan_T($0) ? $0 : $1", "max($0, $1)"};
  t[kMinimum] = {"$0 < $1 || is_nan_T($0) ? $0 : $1", "min($0, $1)"};
  t[kNegative] = {"-$0", "wrap_T(-$0)"};
  t[kAbs] = {"abs($0)", "wrap_T($0 < T(0) ? -$0 : $0)"};
  t[kSign] = {"$0 > T(0) ? T(1) : $0 < T(0) ? -T(1) : abs($0)",
              "$0 > T(0) ? T(1) : $0 < T(0) ? -T(1) : $0"};
  t[kRelu] = {"$0 <= T(0) ? T(0) : $0"};
  t[kChain] = {"$0 == T(0) ? T(0) : $0 * $1"};

  t[kEqual] = {"uint($0 == $1)"};
  t[kNotEqual] = {"uint(!($0 == $1))"};
  t[kLess] = {"uint($0 < $1)"};
  t[kLessEqual] = {"uint($0 <= $1)"};
  t[kBitwiseAnd] = {"$0 & $1"};
  t[kWhere] = {"$0 != 0u ? $1 : $2"};
  t[kCopy] = {"$0"};
  t[kReal] = {"$0.x"};
  t[kImag] = {"$0.y"};
  t[kComplex] = {"pair_T($0, $1)"};

  t[kFloor] = {"floor($0)"};
  t[kRound] = {"nearest_T($0)"};
  t[kSqrt] = {"root_T($0)"};
  t[kExp] = {"exp_T($0)"};
  t[kExpm1] = {"expm1_T($0)"};
  t[kLog] = {"log_T($0)"};
  t[kLog1p] = {"log1p_T($0)"};
  t[kErf] = {"erf_T($0)"};
  t[kErfc] = {"erfc_T($0)"};
  t[kErfinv] = {"erfinv_T($0)"};
  t[kLgamma] = {"lgamma_T($0)"};
  t[kDigamma] = {"digamma_T($0)"};
  t[kSin] = {"sin_T($0)"};
  t[kCos] = {"cos_T($0)"};
  t[kTanh] = {"tanh_T($0)"};
  t[kAtan2] = {"atan2_T($0, $1)"};
  t[kHypot] = {"hypot_T($0, $1)"};
  t[kSigmoid] = {"sigmoid_T($0)"};
  t[kGelu] = {"gelu_T($0)"};
  t[kGeluSlope] = {"gelu_slope_T($0)"};
  t[kSilu] = {"silu_T($0)"};
  t[kSiluSlope] = {"silu_slope_T($0)"};
  return t;
}

std::string call(std::string_view function, DType dtype, std::string_view argument = "") {
  return StrCat(instantiate(StrCat(function, "_T("), dtype), argument, ")");
}

}  // namespace

std::string formula(const Op& op, DType dtype, const std::vector<std::string>& arguments) {
  static const OpTable<Formula>& formulas = *new OpTable<Formula>(make_formulas());
  const Formula* found = formulas.find(op);
  if (found == nullptr) fail(ErrorKind::kDevice, op.name, ": Vulkan has no kernel");
  const char* text =
      is_inexact(dtype) || found->integers == nullptr ? found->floats : found->integers;
  const auto argument = [&](std::size_t i) { return i < arguments.size() ? arguments[i] : ""; };
  return absl::Substitute(instantiate(text, dtype), argument(0), argument(1), argument(2));
}

std::string cast_formula(const std::string& argument, DType from, DType to) {
  if (is_half(from)) return cast_formula(call("decode", from, argument), DType::kF32, to);
  if (is_half(to)) return call("encode", to, call("sticky", from, argument));
  if (to == DType::kBool) return StrCat("uint(!(", argument, " == ", glsl_type(from), "(0)))");
  std::string plain = StrCat(glsl_type(to), "(", argument, ")");
  if (is_floating(to)) return plain;
  if (!is_floating(from)) return call("wrap", to, plain);
  // The highest integer may round up as a float, which is then the first that does not fit.
  return absl::Substitute("$5 ? $4(0) : $0 >= $3($2) ? $2 : $0 <= $3($1) ? $1 : $4($0)", argument,
                          call("lowest", to), call("highest", to), glsl_type(from), glsl_type(to),
                          call("is_nan", from, argument));
}

std::string identity_of(const Op& op, DType dtype) {
  if (&op == &kMaximum) return call("lowest", dtype);
  if (&op == &kMinimum) return call("highest", dtype);
  return StrCat(glsl_type(dtype), &op == &kMultiply ? "(1)" : "(0)");
}

}  // namespace reel::internal::vulkan
