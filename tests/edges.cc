#include "tests/edges.h"

namespace reel {

Tensor lengthened(const Tensor& x) { return flatten(broadcast_to(x, {9001, x.size()})); }

void Edges::expect_each(const Function& f, In inputs, const std::vector<double>& expected,
                        double tolerance) {
  for (const bool is_double : {false, true}) {
    if (is_double && !device_has(DType::kF64)) continue;
    SCOPED_TRACE(is_double ? "double" : "single");
    std::vector<Tensor> arguments = inputs;
    for (Tensor& x : arguments) {
      if (is_double && x.dtype() == DType::kF32) x = cast(x, DType::kF64);
      if (is_double && x.dtype() == DType::kComplex64) x = cast(x, DType::kComplex128);
    }
    EXPECT_TRUE(near(run(f, arguments), expected, tolerance));
    for (Tensor& x : arguments) x = lengthened(x);
    EXPECT_TRUE(
        near(run(f, arguments), values(lengthened(tensor(expected).to(Device::cpu()))), tolerance));
  }
}

void Edges::expect_each(Tensor (*f)(const Tensor&), const Tensor& input,
                        const std::vector<double>& expected, double tolerance) {
  expect_each([f](In x) { return f(x[0]); }, {input}, expected, tolerance);
}

void Edges::expect_each(Tensor (*f)(const TensorOrScalar&, const TensorOrScalar&), const Tensor& a,
                        const Tensor& b, const std::vector<double>& expected, double tolerance) {
  expect_each([f](In x) { return f(x[0], x[1]); }, {a, b}, expected, tolerance);
}

}  // namespace reel
