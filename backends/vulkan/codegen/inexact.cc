#include "reel/backends/vulkan/codegen/inexact.h"

#include "absl/strings/str_cat.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::string_view kOfReal = R"(
C times(C a, C b) { return a * b; }
C over(C a, C b) { return divide_T(a, b); }
C conjugate(C a) { return a; }
T real_part(C a) { return a; }
C from_real(T x) { return x; }
C shrunk(C a, T x) { return divide_T(a, x); }
T size_of(C a) { return is_nan_T(a) ? infinity_T() : abs(a); })";

// Division is Smith's, which squares nothing.
constexpr std::string_view kOfComplex = R"(
C times(C a, C b) { return C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
C conjugate(C a) { return C(a.x, -a.y); }
T real_part(C a) { return a.x; }
C from_real(T x) { return C(x, 0.0); }
C shrunk(C a, T x) { return C(divide_T(a.x, x), divide_T(a.y, x)); }
C over(C a, C b) {
  if (abs(b.x) < abs(b.y)) { a = C(a.y, -a.x); b = C(b.y, -b.x); }
  T slope = divide_T(b.y, b.x);
  return shrunk(times(a, C(1.0, -slope)), b.x + b.y * slope);
}
T size_of(C a) { return is_nan_T(a.x) || is_nan_T(a.y) ? infinity_T() : abs(a.x) + abs(a.y); })";

}  // namespace

Shader inexact_shader(LaunchList& list, DType dtype) {
  Shader shader(list, real_dtype(dtype));
  shader.declare(
      absl::StrCat("#define C ", glsl_type(dtype), is_complex(dtype) ? kOfComplex : kOfReal, R"(
C less_product(C a, C b, C c) { precise C rest = a - times(b, c); return rest; })"));
  return shader;
}

}  // namespace reel::internal::vulkan
