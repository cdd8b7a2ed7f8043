// Each factorisation is held to its definition, at sizes on both sides of each kernel's blocks.

#include <cmath>
#include <numbers>

#include "tests/science/matrices.h"

namespace reel::test {
namespace {

using namespace linalg;

bool is_on_cpu() { return default_device() == Device::cpu(); }

// The software driver would take minutes over the largest.
std::vector<std::int64_t> sides() {
  if (is_on_cpu()) return {1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70, 161};
  return {1, 8, 19};
}

// Errors grow about as the side does.
double ulps_for(const Tensor& a) {
  return 8 + static_cast<double>(std::max(a.size(-2), a.size(-1)));
}

void for_each_stack(bool only_square, const std::function<void(const Tensor&)>& check) {
  for (const DType dtype : matrix_dtypes()) {
    for (const std::int64_t n : sides()) {
      std::vector<Shape> shapes = {{n > 9 ? 2 : 37, n, n}};
      if (!only_square && (is_on_cpu() || n > 8))
        shapes.insert(shapes.end(), {{n, n / 2 + 1}, {n / 3 + 1, n}});
      for (const Shape& shape : shapes) {
        SCOPED_TRACE(testing::Message() << dtype << shape);
        check(random_matrices(shape, dtype));
      }
    }
  }
}

Tensor positive_definite(const Tensor& a) {
  return matmul(a, adjoint_of(a)) + a.size(-1) * identity_for(a);
}

Tensor times_columns(const Tensor& a, const Tensor& factors) {
  return a * expand_dims(cast(factors, a.dtype()), -2);
}

Tensor columns_in(const Tensor& a, const Tensor& order) {
  return take_along_axis(a, expand_dims(order, -2), -1);
}

void expect_orthonormal(const Tensor& q) {
  const Tensor products = matmul(adjoint_of(q), q);
  EXPECT_TRUE(agrees(products, identity_for(products), ulps_for(q)));
}

bool never_rises(const Tensor& x, double slack = 1) {
  return all(slice(x, -1, 1) <= slack * slice(x, -1, 0, -1)).item<bool>();
}

void expect_svd(const Tensor& a) {
  const auto [u, s, vh] = svd(a);
  EXPECT_TRUE(agrees(matmul(times_columns(u, s), vh), a, 2 * ulps_for(a)));
  expect_orthonormal(u);
  expect_orthonormal(adjoint_of(vh));
  EXPECT_TRUE(never_rises(s) && all(s >= 0).item<bool>());
  EXPECT_TRUE(agrees(svdvals(a), s, ulps_for(a)));
}

void expect_eigh(const Tensor& a) {
  const auto [w, v] = eigh(a);
  EXPECT_TRUE(agrees(matmul(times_columns(v, w), adjoint_of(v)), a, 2 * ulps_for(a)));
  expect_orthonormal(v);
  EXPECT_TRUE(never_rises(-w));
  EXPECT_TRUE(agrees(eigvalsh(a), w, ulps_for(a)));
}

void expect_qr(const Tensor& a) {
  const auto [q, r] = qr(a);
  EXPECT_TRUE(agrees(matmul(q, r), a, ulps_for(a)));
  EXPECT_TRUE(matches(r, triu(r)));
  expect_orthonormal(q);
}

TEST(Factorizations, LuMultipliesBackWithNoFactorAboveOne) {
  for_each_stack(/*only_square=*/false, [](const Tensor& a) {
    const auto [p, l, u] = lu(a);
    EXPECT_TRUE(agrees(matmul(p, matmul(l, u)), a, ulps_for(a)));
    EXPECT_LE(values(max(abs(l)))[0], is_complex(a.dtype()) ? 1.4143 : 1);
    Tensor order;
    const Lu full = lu(a, {.column_order = &order});
    EXPECT_TRUE(agrees(matmul(full.p, matmul(full.l, full.u)), columns_in(a, order), ulps_for(a)));
    const Tensor pivots = expand_dims(abs(diagonal(full.u, 0, -2, -1)), -1);
    EXPECT_TRUE(all(abs(full.u) <= (is_complex(a.dtype()) ? 1.4143 : 1) * pivots).item<bool>());
  });
}

TEST(Factorizations, CholeskyMultipliesBack) {
  for_each_stack(/*only_square=*/true, [](const Tensor& given) {
    const Tensor a = positive_definite(given);
    const Tensor l = cholesky(a);
    EXPECT_TRUE(matches(l, tril(l)));
    EXPECT_TRUE(agrees(matmul(l, adjoint_of(l)), a, ulps_for(a)));
    EXPECT_TRUE(agrees(cholesky_solve(l, matmul(a, given)), given, 2 * ulps_for(a)));
  });
}

TEST(Factorizations, SolvesFindWhatWasMultipliedAndSoDoTheirGradients) {
  for_each_stack(/*only_square=*/true, [](const Tensor& given) {
    const Tensor a = roll(positive_definite(given) + given, 1, -2);
    for (const std::int64_t count : {1, 75}) {
      const Tensor x = random_matrices({a.size(0), a.size(1), count}, a.dtype(), 2);
      const auto [found, pull_back] =
          vjp([&](const Tensor& b) { return solve(a, b); }, matmul(a, x));
      EXPECT_TRUE(agrees(found, x, 4 * ulps_for(a)));
      EXPECT_TRUE(agrees(pull_back(matmul(adjoint_of(a), x)), x, 4 * ulps_for(a)));
    }
  });
}

TEST(Factorizations, ATriangularSolveReadsOnlyItsTriangle) {
  for_each_stack(/*only_square=*/true, [](const Tensor& given) {
    const Tensor a = positive_definite(given);
    const Tensor poison = full_like(a, kNan);
    EXPECT_TRUE(agrees(
        solve_triangular(tril(a) + triu(poison, 1), matmul(tril(a), given), Triangle::kLower),
        given, ulps_for(a)));
    EXPECT_TRUE(
        agrees(solve_triangular(triu(a) + tril(poison, -1), matmul(adjoint_of(triu(a)), given),
                                Triangle::kUpper, {.adjoint = true}),
               given, ulps_for(a)));
  });
}

TEST(Factorizations, TheDeterminantIsThatOfKnownFactors) {
  for_each_stack(/*only_square=*/true, [](const Tensor& given) {
    const std::int64_t n = given.size(-1);
    const Tensor upper = triu(given) / (4 * n) + identity_for(given);
    const Tensor a = roll(matmul(tril(given, -1) / n + identity_for(given), upper), 1, -2);
    const Tensor expected = prod(diagonal(upper, 0, -2, -1), -1) * (n % 2 == 0 ? -1 : 1);
    EXPECT_TRUE(agrees(det(a), expected, ulps_for(a)));
    const auto [sign, logabsdet] = slogdet(a);
    EXPECT_TRUE(agrees(sign * cast(exp(logabsdet), a.dtype()), expected, ulps_for(a)));
  });
}

TEST(Factorizations, QrMultipliesBack) {
  for_each_stack(/*only_square=*/false, [](const Tensor& a) {
    expect_qr(a);
    Tensor order;
    const auto [q, r] = qr(a, {.complete = true, .column_order = &order});
    EXPECT_EQ(q.size(-1), a.size(-2));
    expect_orthonormal(q);
    EXPECT_TRUE(agrees(matmul(q, r), columns_in(a, order), ulps_for(a)));
    EXPECT_TRUE(never_rises(abs(diagonal(r, 0, -2, -1)), 1.0001));
  });
}

TEST(Factorizations, SvdMultipliesBack) { for_each_stack(/*only_square=*/false, expect_svd); }

TEST(Factorizations, EighMultipliesBack) {
  for_each_stack(/*only_square=*/true, [](const Tensor& a) { expect_eigh(a + adjoint_of(a)); });
}

TEST(Factorizations, EigFindsPairsOnTheCpuAndIsRefusedElsewhere) {
  if (!is_on_cpu()) {
    EXPECT_ERROR(eig(eye(2)), kDevice, "eig");
    EXPECT_ERROR(compile(eigvals)(eye(2)), kDevice, "eig");
    return;
  }
  for_each_stack(/*only_square=*/true, [](const Tensor& a) {
    if (a.size(-1) > 70) return;
    const auto [w, v] = eig(a);
    EXPECT_TRUE(agrees(matmul(cast(a, v.dtype()), v), times_columns(v, w), 4 * ulps_for(a)));
    EXPECT_TRUE(never_rises(-real(w)));
  });
  // Without balancing, the large corner would swamp these.
  const Tensor lopsided = tensor<double>({1, 1e-12, 0, 1e12, 1, 1e-12, 0, 1e12, 1}, {3, 3});
  EXPECT_TRUE(near(real(eigvals(lopsided)), {1 - std::sqrt(2.0), 1, 1 + std::sqrt(2.0)}, 1e-14));
}

TEST(Factorizations, EigFindsVectorsWhereValuesRepeatOrScalesDiffer) {
  const double s = 1e-40;
  SKIP_UNLESS_DEVICE_HAS(kF64);
  for (const DType dtype : {DType::kF64, DType::kComplex128}) {
    for (const Tensor& given :
         {zeros({2, 2}), ones({53, 53}), eye(22) + eye(22, 22, 1), eye(33, 33, 1),
          tensor<double>({1, 2 * s, 3 * s * s, 4, 5 * s, 7 * s * s, 2, -s, s * s}, {3, 3})}) {
      const Tensor a = cast(given.to(Device::cpu()), dtype);
      const auto [w, v] = eig(a);
      const Tensor residual = matmul(cast(a, v.dtype()), v) - times_columns(v, w);
      EXPECT_LT(norm(residual).item<double>(), 1e-11) << dtype << a.shape();
      EXPECT_NEAR(square(norm(v)).item<double>(), static_cast<double>(a.size(0)), 1e-11);
    }
  }
}

TEST(Factorizations, HoldForMatricesOfLowRankAndOfAnyScale) {
  for (const DType dtype : those_on_device({DType::kF32, DType::kF64})) {
    for (const std::int64_t n : {4, is_on_cpu() ? 90 : 11}) {
      const Tensor column = random_matrices({n, 2}, dtype);
      const Tensor steps = cast(arange(n), dtype);
      const Tensor graded = exp(-steps * 30 / n);
      const Tensor low_rank = matmul(column, transpose(column));
      const double huge = dtype == DType::kF32 ? 1e30 : 1e250;
      const Tensor a =
          stack({zeros({n, n}, dtype), ones({n, n}, dtype), eye(n, dtype), flip(eye(n, dtype), 0),
                 low_rank, low_rank * huge, low_rank / huge, diag(graded),
                 outer(graded, graded) / (1 + abs(expand_dims(steps, 1) - steps)),
                 eye(n, n, 1, dtype) + eye(n, n, -1, dtype)});
      for (std::int64_t i = 0; i < a.size(0); ++i) {
        SCOPED_TRACE(testing::Message() << dtype << ' ' << n << ' ' << i);
        expect_qr(a[i]);
        expect_svd(a[i]);
        expect_svd(triu(a[i], 1));
        expect_eigh(a[i]);
      }
    }
  }
}

TEST(Factorizations, HaveTheSameSignsOnEveryDevice) {
  for (const DType dtype : matrix_dtypes()) {
    // Its eigenvectors have elements of equal magnitude, between which rounding must not decide.
    const Tensor chain = 3 * eye(10, dtype) + eye(10, 10, 1, dtype) + eye(10, 10, -1, dtype);
    const Tensor tall = random_matrices({10, 3}, dtype);
    const auto factors = [](const Tensor& square, const Tensor& a) {
      return concat({eigh(square).eigenvectors, qr(a, {.complete = true}).q,
                     svd(a, {.full_matrices = true}).u},
                    1);
    };
    const Tensor found = factors(chain, tall);
    EXPECT_TRUE(agrees(found, factors(chain.to(Device::cpu()), tall.to(Device::cpu())), 200));
    const Tensor sines =
        sin(arange(1, 11, 1, internal::real_dtype(dtype)) * (std::numbers::pi / 11));
    EXPECT_TRUE(agrees(select(found, 1, 9), cast(sines * std::sqrt(2.0 / 11), dtype), 100));
  }
}

TEST(Factorizations, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Tensor a = randn({290, 290}, Generator(1), DType::kF64, Device::cpu());
  const Tensor many = reshape(slice(flatten(a), 0, 0, 81000), {-1, 3, 3});
  const auto results = [&](int count) {
    const Threads threads(count);
    const Tensor gram = matmul(a, transpose(a));
    return concat(
        {inv(a), cholesky(gram), qr(a).q, svd(a).u, eigh(gram).eigenvectors,
         reshape(slice(flatten(eigh(many).eigenvectors + inv(many)), 0, 0, 80910), {-1, 290})});
  };
  EXPECT_TRUE(matches(results(1), results(3)));
}

}  // namespace
}  // namespace reel::test
