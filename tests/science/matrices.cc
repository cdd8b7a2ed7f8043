#include "tests/science/matrices.h"

namespace reel::test {

std::vector<DType> matrix_dtypes() {
  return those_on_device({DType::kF32, DType::kF64, DType::kComplex64, DType::kComplex128});
}

Tensor random_matrices(const Shape& shape, DType dtype, std::uint64_t seed) {
  const Generator generator(seed);
  const auto draw = [&] {
    return randn(shape, generator, internal::real_dtype(dtype), Device::cpu());
  };
  const Tensor first = draw();
  return (is_complex(dtype) ? make_complex(first, draw()) : first).to(default_device());
}

Tensor adjoint_of(const Tensor& a) { return conj(transpose_last(a)); }

Tensor identity_for(const Tensor& a) { return broadcast_to(eye(a.size(-1), a.dtype()), a.shape()); }

testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, double ulps) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype() ||
      actual.size() == 0)
    return matches(actual, expected);
  const Tensor wanted = expected.to(Device::cpu());
  const double epsilon = internal::real_dtype(actual.dtype()) == DType::kF32 ? 0x1p-23 : 0x1p-52;
  const double scale = std::max(values(max(abs(wanted)))[0], 1e-300);
  const auto length = [&](const Tensor& x) { return norm(as_reals(x) / scale).item<double>(); };
  const double error = length(actual.to(Device::cpu()) - wanted);
  const double unit = epsilon * length(wanted);
  if (error <= ulps * unit) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "off by " << error / unit << " units, and " << ulps << " are allowed";
}

}  // namespace reel::test
