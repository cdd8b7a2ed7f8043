// Linear algebra on bad, empty and degenerate matrices.

#include <cmath>

#include "reel/core/dispatch/context.h"
#include "tests/science/matrices.h"

namespace reel::test {
namespace {

using namespace linalg;
using Unary = std::function<Tensor(const Tensor&)>;

Tensor matrix(std::int64_t rows, std::initializer_list<float> list) {
  return reshape(floats(list), {rows, -1});
}

// Identities in a batch of [2,3], of which those at [1,0] and [1,2] have a last pivot of `pivot`.
Tensor with_bad_matrices(std::int64_t side, float pivot) {
  const Tensor bad = diag(concat({ones({side - 1}), floats({pivot})}));
  return reshape(stack({eye(side), eye(side), eye(side), bad, eye(side), bad}), {2, 3, side, side});
}

const std::vector<std::pair<std::string, Unary>>& functions_of_squares() {
  static const std::vector<std::pair<std::string, Unary>> all = {
      {"solve", [](const Tensor& a) { return solve(a, a); }},
      {"solve_triangular",
       [](const Tensor& a) { return solve_triangular(a, a, Triangle::kLower); }},
      {"cholesky_solve", [](const Tensor& a) { return cholesky_solve(a, a); }},
      {"inv", [](const Tensor& a) { return inv(a); }},
      {"matrix_power", [](const Tensor& a) { return matrix_power(a, -2); }},
      {"cholesky", [](const Tensor& a) { return cholesky(a); }},
      {"det", det},
      {"slogdet", [](const Tensor& a) { return slogdet(a).logabsdet; }},
      {"eigh", [](const Tensor& a) { return eigh(a).eigenvectors; }},
      {"eigvalsh", eigvalsh},
      {"eigvals", [](const Tensor& a) { return real(eigvals(a.to(Device::cpu()))); }},
      {"matrix_exp", matrix_exp},
  };
  return all;
}

const std::vector<std::pair<std::string, Unary>>& functions_of_any() {
  static const std::vector<std::pair<std::string, Unary>> all = {
      {"lu", [](const Tensor& a) { return lu(a).u; }},
      {"qr", [](const Tensor& a) { return qr(a, {.complete = true}).r; }},
      {"svd", [](const Tensor& a) { return svd(a, {.full_matrices = true}).vh; }},
      {"svdvals", svdvals},
      {"pinv", [](const Tensor& a) { return pinv(a); }},
      {"lstsq", [](const Tensor& a) { return lstsq(a, a).solution; }},
      {"matrix_norm", [](const Tensor& a) { return matrix_norm(a, 2); }},
  };
  return all;
}

class Matrices : public BothModes {};
RUN_IN_BOTH_MODES(Matrices);

TEST_P(Matrices, AnErrorNamesTheOpTheShapeAndTheFirstBadMatrix) {
  for (const std::int64_t side : {2, 9}) {
    const Tensor a = with_bad_matrices(side, 0);
    for (const auto& [name, f] : std::span(functions_of_squares()).first(6)) {
      const std::string message =
          internal::to_text(name, ": matrix [1,0] of the batch of shape ", a.shape(), " is ",
                            name == "cholesky" ? "not positive definite" : "singular");
      EXPECT_ERROR(values(in_mode(f)(a)), kSingular, message);
    }
  }
  const Unary inverse = [](const Tensor& a) { return inv(a); };
  EXPECT_ERROR(values(in_mode(inverse)(matrix(2, {1, 2, 2, 4}))), kSingular,
               "inv: the matrix of shape [2,2] is singular");
  EXPECT_ERROR(values(in_mode(inverse)(full({20, 20}, 49.0))), kSingular);
  EXPECT_ERROR(values(in_mode(Unary(vmap(inverse)))(with_bad_matrices(2, 0))), kSingular,
               "matrix [1,0]", "[2,3,2,2]");
  EXPECT_ERROR(values(gradient([](const Tensor& b) { return solve(zeros({2, 2}), b); }, ones({2}))),
               kSingular);
}

TEST(MatrixEdges, AFailedStepChangesNoVariable) {
  const Variable x(ones({2}));
  const auto step = compile([&](const Tensor& a) { x.assign(solve(a, x)); });
  step(2 * eye(2));
  EXPECT_ERROR((step(zeros({2, 2})), values(x)), kSingular);
  EXPECT_TRUE(near(x, {0.5, 0.5}));
}

TEST_P(Matrices, AStatusTakesThePlaceOfTheErrorAndLetsACallerTryAgain) {
  for (const std::int64_t side : {2, 9}) {
    const auto marked = in_mode([](const Tensor& a) {
      Tensor status;
      const Tensor x = inv(a, {.status = &status});
      return stack({status, all(isnan(x), {-2, -1}), any(isnan(x), {-2, -1})});
    });
    EXPECT_TRUE(matches(marked(with_bad_matrices(side, 0)),
                        tile(reshape(ints({0, 0, 0, 1, 0, 1}) > 0, {2, 3}), {3, 1, 1})));
    const auto retried = [&](const Tensor& shift) {
      const Tensor a = with_bad_matrices(side, -1) + shift * eye(side);
      Tensor status;
      const Tensor first = cholesky(a, {.status = &status});
      return where(reshape(status, {2, 3, 1, 1}), cholesky(a + 2 * eye(side)), first);
    };
    // Each pivot p adds 1 / (2 sqrt(p)).
    const auto n = static_cast<double>(side);
    EXPECT_TRUE(
        near(gradient(retried, scalar(0.0F)), {2 * n + (n - 1) / std::sqrt(3.0) + 1}, 1e-6));
  }
}

TEST(MatrixEdges, AStatusAlsoMarksWhatIsNotFiniteAndKeepsItOutOfGradients) {
  Tensor status;
  const Tensor factors = cholesky(stack({4 * eye(2), -eye(2)}), {.status = &status});
  const std::vector<std::function<Tensor(const Tensor&)>> solvers = {
      [&](const Tensor& b) { return solve(factors, b, {.status = &status}); },
      [&](const Tensor& b) { return 2 * cholesky_solve(factors, b, {.status = &status}); },
      [&](const Tensor& b) {
        return solve_triangular(factors, b, Triangle::kUpper, {.status = &status});
      }};
  for (const auto& solver : solvers) {
    const auto of_the_sound = [&](const Tensor& b) {
      const Tensor x = solver(b);
      return sum(where(expand_dims(status, -1), 0, x));
    };
    EXPECT_TRUE(near(grad(of_the_sound)(ones({2})), {0.5, 0.5}));
    EXPECT_TRUE(near(status, {0, 1}));
  }
  solve_triangular(matrix(2, {1, kNan, 1, 1}), ones({2}), Triangle::kLower, {.status = &status});
  EXPECT_TRUE(near(status, {0}));
}

TEST(MatrixEdges, BadArgumentsAreNamed) {
  for (const auto& [name, f] : functions_of_squares())
    EXPECT_ERROR(f(ones({4, 2, 3})), kShape, name + ":", "[4,2,3]");
  for (const auto* list : {&functions_of_squares(), &functions_of_any()}) {
    for (const auto& [name, f] : *list) {
      EXPECT_ERROR(f(eye(2, DType::kI32)), kDTypeMismatch, name + ":", "i32[2,2]");
      EXPECT_ERROR(f(ones({3})), kShape, name + ":", "[3]");
    }
  }
  EXPECT_ERROR(solve(ones({5, 3, 3}), ones({5, 3})), kShape, "[5,3]", "expand_dims");
  EXPECT_ERROR(solve(ones({5, 3, 3}), ones({4, 3, 1})), kNotBroadcastable, "solve");
  EXPECT_ERROR(solve(eye(2), ones({2}, DType::kF16)), kDTypeMismatch, "solve");
  EXPECT_ERROR(cross(ones({4}), ones({4})), kShape, "cross", "[4]");
  EXPECT_ERROR(matrix_norm(eye(2), 3), kInvalidArgument, "order is 3");
  EXPECT_ERROR(pinv(eye(2), {.rtol = -1}), kInvalidArgument, "rtol");
}

TEST_P(Matrices, WhatIsNotFiniteGivesNanOrAnErrorAndSparesItsNeighbour) {
  for (const std::int64_t side : {3, 9}) {
    const Tensor good = eye(side) * arange(1.0, static_cast<double>(side + 1)) + 0.125;
    for (const float bad : {kNan, kInf}) {
      const Tensor a = stack(
          {where(eye(side, side, -1, DType::kBool) | eye(side, side, 1, DType::kBool), bad, good),
           good});
      for (const auto* list : {&functions_of_squares(), &functions_of_any()}) {
        for (const auto& [name, f] : *list) {
          if (name == "cholesky") {
            EXPECT_ERROR(values(in_mode(f)(a)), kSingular, "matrix 0");
            continue;
          }
          const Tensor results = in_mode(f)(a);
          EXPECT_FALSE(all(isfinite(results[0])).item<bool>()) << name << ' ' << side << ' ' << bad;
          EXPECT_TRUE(matches(results[1], f(good), 1e-5)) << name << ' ' << side << ' ' << bad;
        }
      }
      EXPECT_TRUE(near(matrix_rank(a), {-1, static_cast<double>(side)}));
    }
  }
}

TEST_P(Matrices, EmptyOnesAreLegal) {
  for (const Shape& shape : {Shape{2, 0, 0}, Shape{0, 3, 3}, Shape{0, 9, 9}}) {
    for (const auto& [name, f] : functions_of_squares()) {
      EXPECT_EQ(in_mode(f)(ones(shape)).size(0), shape[0]) << name;
      EXPECT_EQ(gradient(f, ones(shape)).shape(), shape) << name;
    }
  }
  for (const Shape& shape : {Shape{2, 0, 3}, Shape{2, 3, 0}, Shape{0, 3, 2}}) {
    for (const auto& [name, f] : functions_of_any()) {
      EXPECT_EQ(in_mode(f)(ones(shape)).size(0), shape[0]) << name;
      EXPECT_EQ(gradient(f, ones(shape)).shape(), shape) << name;
    }
  }
  EXPECT_TRUE(near(det(ones({2, 0, 0})), {1, 1}));
  EXPECT_TRUE(near(matrix_rank(ones({0, 3})), {0}));
  EXPECT_TRUE(matches(lu(ones({2, 0})).p, eye(2)));
  EXPECT_TRUE(matches(solve(eye(2), ones({2, 0})), ones({2, 0})));
}

TEST_P(Matrices, TheDeterminantOfASingularOneHasItsDerivatives) {
  EXPECT_TRUE(near(gradient(det, matrix(3, {1, 2, 3, 4, 5, 6, 7, 8, 9})),
                   {-3, 6, -3, 6, -12, 6, -3, 6, -3}, 1e-5));
  EXPECT_TRUE(matches(gradient(det, eye(10, 10, 1)), -eye(10, 10, -9)));
  EXPECT_TRUE(matches(gradient(det, ones({4, 4})), zeros({4, 4})));
  // That of a d - b c is the same everywhere.
  const auto curvature =
      in_mode([](const Tensor& a) { return hvp(det, a, matrix(2, {1, 2, 3, 4})); });
  for (const Tensor& a : {zeros({2, 2}), ones({2, 2}), eye(2)})
    EXPECT_TRUE(near(curvature(a), {4, -3, -2, 1}, 1e-6));
  EXPECT_TRUE(near(slogdet(ones({2, 2})).sign, {0}));
  EXPECT_TRUE(near(slogdet(ones({2, 2})).logabsdet, {-kInf}));
}

TEST_P(Matrices, RepeatedValuesHaveTheDerivativesThatExist) {
  const Tensor a = diag(floats({2, 2, 5}));
  const Tensor direction = matrix(3, {1, 2, 3, 2, 4, 5, 3, 5, 6});
  for (const Unary& spectrum :
       {Unary(eigvalsh), Unary(svdvals), Unary([](const Tensor& x) { return eigh(x).eigenvalues; }),
        Unary([](const Tensor& x) { return svd(x).s; })}) {
    const auto squares = [&](const Tensor& x) { return sum(square(spectrum(x))); };
    EXPECT_TRUE(matches(gradient(squares, a), 2 * a, 1e-6));
    EXPECT_TRUE(near(jvp(squares, a, direction).second, {80}, 1e-6));
    // Reel has no second derivative here, and must not give a wrong one.
    EXPECT_TRUE(any(isnan(hvp(squares, a, direction))).item<bool>());
  }
  // The vector of 5 turns towards each of the others by the coupling over the gap.
  const auto top = [](const Tensor& x) { return select(eigh(x).eigenvectors, 1, 2); };
  EXPECT_TRUE(near(gradient(top, a), {0, 0, 1.0 / 6, 0, 0, 1.0 / 6, 1.0 / 6, 1.0 / 6, 0}, 1e-6));
  EXPECT_TRUE(
      matches(gradient([](const Tensor& x) { return pinv(x); }, eye(3)), -ones({3, 3}), 1e-6));
  EXPECT_TRUE(matches(gradient([](const Tensor& x) { return pinv(x, {.rtol = 0.1}); }, eye(3)),
                      -ones({3, 3}), 1e-6));
}

TEST(MatrixEdges, APseudoInverseThatIsCutShortHasTheDerivativeOfWhatItKeeps) {
  SKIP_UNLESS_DEVICE_HAS(kF64);
  const Tensor a = cast(matrix(3, {3, 1, 0.5, 1, 0.25, 0.5}), DType::kF64);
  EXPECT_TRUE(near(matrix_rank(a, {.rtol = 0.5}), {1}));
  EXPECT_NO_THROW(check_gradients([](const Tensor& x) { return pinv(x, {.rtol = 0.5}); }, a));
}

TEST(MatrixEdges, APseudoInversesDerivativeHoldsAtAnyScale) {
  // That of the sum of the inverse's elements is minus the outer product of (1/2, 1/4) with itself.
  const auto total = [](const Tensor& a) { return sum(pinv(a)); };
  for (const double scale : {1e-15, 1e15}) {
    EXPECT_TRUE(near(grad(total)(scale * diag(floats({2, 4}))) * scale * scale,
                     {-0.25, -0.125, -0.125, -0.0625}, 1e-5));
  }
}

TEST(MatrixEdges, LeastSquaresKeepsTheRankOfVeryManyRows) {
  const Tensor t = linspace(0, 1, default_device().is_cpu() ? 1'000'000 : 10'000);
  const LeastSquares fit = lstsq(stack({ones_like(t), t, square(t) / 100}, 1), 3 + t);
  EXPECT_TRUE(near(fit.rank, {3}));
  EXPECT_TRUE(near(fit.solution, {3, 1, 0}, 1e-2));
}

TEST(MatrixEdges, AGraphOfLeastSquaresServesAnyNumberOfRows) {
  const auto fit = [](const Tensor& a) {
    return lstsq(a, sum(a, 1)).solution + matmul(pinv(a, {.rtol = 0.01}), sum(a, 1));
  };
  const Graph graph = trace(fit, {{"a", {"rows", 2}}});
  for (const std::int64_t rows : {3, 20})
    EXPECT_TRUE(near(graph(random_matrices({rows, 2}, DType::kF32))[0], {2, 2}, 1e-4));
}

TEST(MatrixEdges, LeastSquaresGivesTheShortestSolution) {
  const auto [x, residuals, rank, s] = lstsq(ones({3, 2}), floats({1, 2, 6}));
  EXPECT_TRUE(near(x, {1.5, 1.5}, 1e-6));
  EXPECT_TRUE(near(residuals, {14}, 1e-6));
  EXPECT_TRUE(near(rank, {1}));
  EXPECT_TRUE(near(s, {std::sqrt(6.0), 0}, 1e-6));
}

TEST_P(Matrices, TheExponentialOfALargeTurnIsARotation) {
  const Tensor angles = floats({0, 1, 100});
  const Tensor turns = reshape(angles, {3, 1, 1}) * matrix(2, {0, -1, 1, 0});
  EXPECT_TRUE(matches(
      in_mode(Unary(matrix_exp))(turns),
      reshape(stack({cos(angles), -sin(angles), sin(angles), cos(angles)}, 1), {3, 2, 2}), 2e-5));
}

TEST(MatrixEdges, HalvesAndMixedPrecisionRoundOnlyTheResult) {
  const Tensor half = cast(random_matrices({3, 3}, DType::kF32) / 4 + eye(3), DType::kBF16);
  const Tensor a = cast(half, DType::kF32);
  for (const auto* list : {&functions_of_squares(), &functions_of_any()}) {
    for (const auto& [name, f] : *list) {
      if (name != "eigvals") {
        EXPECT_TRUE(matches(f(half), cast(f(a), DType::kBF16))) << name;
      }
      const auto both = [&] {
        return concat({flatten(expand_dims(f(a), 0)).to(a.device()),
                       flatten(grad([&](const Tensor& x) { return sum(f(x)); })(a))});
      };
      const Tensor expected = both();
      const internal::PrecisionScope scope(DType::kBF16);
      EXPECT_TRUE(matches(both(), expected, name == "lstsq" || name == "matrix_power" ? 0.05 : 0))
          << name;
    }
  }
}

TEST(MatrixEdges, ASavedGraphServesAnyBatchAndAnySide) {
  const auto f = [](const Tensor& a, const Tensor& b) {
    return cholesky_solve(cholesky(a), b) + solve(a, b) * expand_dims(eigvalsh(a), -1);
  };
  save_graph(trace(f, {{"a", {"batch", "n", "n"}}, {"b", {"batch", "n", 1}}}),
             temp_path("graph.json"));
  const Graph graph = load_graph(temp_path("graph.json"));
  for (const std::int64_t side : {1, 12}) {
    const Tensor a = broadcast_to(4 * eye(side), {5, side, side});
    EXPECT_TRUE(matches(graph(a, ones({5, side, 1}))[0], full({5, side, 1}, 1.25), 1e-6));
    EXPECT_ERROR(values(graph(-a, ones({5, side, 1}))[0]), kSingular, "matrix 0");
  }
}

}  // namespace
}  // namespace reel::test
