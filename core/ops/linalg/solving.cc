#include "reel/core/ops/linalg/solving.h"

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/linalg/factorizations.h"
#include "reel/core/ops/linalg/faults.h"
#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/linalg/product.h"
#include "reel/core/ops/linalg/stacks.h"

namespace reel {
namespace internal {
namespace {

// Two stacks whose leading axes broadcast, as two with equal ones. The right-hand sides that share
// a matrix become more columns of one, so that no matrix is factorised twice.
class PairedStacks {
 public:
  PairedStacks(const Tensor& a, const Tensor& b) {
    const Shape own = stack_shape(a.shape());
    const Shape batch = broadcast_shapes(own, stack_shape(b.shape()));
    const std::int64_t rank = std::ssize(batch);
    Shape kept;
    Shape shared;
    Shape extents;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const bool is_shared = axis < rank - std::ssize(own) || own[axis - rank] != batch[axis];
      (is_shared ? shared : kept).push_back(axis);
      if (!is_shared) extents.push_back(batch[axis]);
    }
    order_ = joined({kept, {rank}, shared, {rank + 1}});
    const Tensor sides =
        transpose(broadcast_to(b, joined({batch, {b.size(-2), b.size(-1)}})), order_);
    shape_ = sides.shape();
    matrices = reshape(a, joined({extents, {a.size(-2), a.size(-1)}}));
    columns = flatten(sides, std::ssize(kept) + 1);
  }

  // Solutions for `columns`, as those for the right-hand sides that were given.
  Tensor spread(const Tensor& solutions) const {
    Shape back = order_;
    for (std::int64_t axis = 0; axis < std::ssize(back); ++axis) back[order_[axis]] = axis;
    return transpose(reshape(solutions, shape_), back);
  }

  Tensor matrices;
  Tensor columns;

 private:
  Shape order_;
  Shape shape_;
};

Types infer_solution(const Call& call) {
  check_stack(call.op.name, call.type(0), Sides::kSquare);
  check_stack(call.op.name, call.type(1), Sides::kAny);
  const Shape& a = call.shape(0);
  call.expect_shape(1, "right-hand side", stack_shape(a, {a[-1], call.shape(1)[-1]}));
  Types results = {{call.common_dtype(), call.shape(1)}};
  if (&call.op == &kSolve) results.push_back({DType::kBool, stack_shape(a)});
  return results;
}

Tensors batch_solution(const BatchCall& call) {
  if (call.varies(0)) return batch_leading_axes(call);
  const PairedStacks pair(call.examples[0], call.batch(1));
  Tensors results = apply_all(call.op, Tensors{pair.matrices, pair.columns}, call.attributes);
  results[0] = pair.spread(results[0]);
  return results;
}

OpSpec solver(std::string_view name, std::vector<AttributeSpec> attributes,
              decltype(OpSpec::decompose) decompose = nullptr) {
  OpSpec spec = on_stacks(name, infer_solution, std::move(attributes), decompose);
  spec.arity = 2;
  spec.batch = batch_solution;
  return spec;
}

// A plan shares the factors between this and the adjoint solve of its gradient.
Tensors solve_formula(const Attributes& attributes, std::span<const Tensor> in) {
  const Tensors lu = apply_all(kLu, in.first(1), {/*full_pivoting=*/false});
  const bool is_adjoint = attributes.flag(0);
  const Tensor factors = is_adjoint ? adjoint(lu[0]) : lu[0];
  const Tensor sides = is_adjoint ? in[1] : in_order(in[1], lu[1], -2);
  const Tensor x = substituted(factors, substituted(factors, sides, /*lower=*/true, !is_adjoint),
                               /*lower=*/false, is_adjoint);
  const Tensor is_singular = any(diagonal_of(lu[0]) == 0, -1);
  return {where(per_matrix(is_singular), 0, is_adjoint ? out_of_order(x, lu[1], -2) : x),
          is_singular};
}

// The right-hand side of a call, checked, widened and with at least two axes.
Tensor right_hand_side(std::string_view name, const Tensor& a, const Tensor& b) {
  check_same_dtype(name, a.dtype(), b.dtype());
  const Tensor sides = b.rank() == 1 ? per_row(b) : b;
  if (b.rank() == 0 || sides.size(-2) != a.size(-2)) {
    const bool has_vectors = b.rank() > 1 && b.size(-1) == a.size(-2);
    fail(ErrorKind::kShape, name, ": a right-hand side of shape ", b.shape(),
         " does not suit matrices of shape ", a.shape(),
         has_vectors ? "; for a batch of vectors, add an axis with expand_dims(b, -1)" : "");
  }
  if (!try_broadcast(stack_shape(a.shape()), stack_shape(sides.shape()))) {
    fail(ErrorKind::kNotBroadcastable, name, ": cannot broadcast the leading axes of ", a.shape(),
         " and ", b.shape());
  }
  return widened(sides);
}

// `method(a, b)` takes stacks with equal leading axes, and gives x and which matrices failed.
template <typename Method>
Tensor solved(MatrixFault fault, const Tensor& given, const Tensor& b, Tensor* status,
              Method method) {
  const StackArgument a(name_of(fault), given, Sides::kSquare);
  const PairedStacks pair(*a, right_hand_side(name_of(fault), given, b));
  const Tensors results = method(pair.matrices, pair.columns);
  const Tensor x = unless_failed(fault, pair.spread(results[0]),
                                 reshape(results[1], stack_shape(a->shape())), status);
  return a.narrow(b.rank() == 1 ? squeeze(x, -1) : x);
}

// With a status, a matrix that is not finite counts as singular.
auto by_elimination(const Tensor* status) {
  return [=](const Tensor& a, const Tensor& b) {
    const Tensor finite =
        status == nullptr ? a : where(all(isfinite(a), {-2, -1}, /*keepdims=*/true), a, 0);
    return apply_all(kSolve, Tensors{finite, b}, {/*adjoint=*/false});
  };
}

// Triangles, and which of them have a zero on the diagonal. With a status, those that are not
// finite fail too, and the identity takes their place, so that their gradients are zeros.
std::pair<Tensor, Tensor> sound_triangles(const Tensor& a, bool lower, bool unit_diagonal,
                                          const Tensor* status) {
  Tensor failed = unit_diagonal ? zeros(stack_shape(a.shape()), DType::kBool, a.device())
                                : any(diagonal_of(a) == 0, -1);
  if (status == nullptr) return {a, failed};
  const std::int64_t offset = unit_diagonal ? 1 : 0;
  failed = failed | any(lower ? tril(!isfinite(a), -offset) : triu(!isfinite(a), offset), {-2, -1});
  return {where(per_matrix(failed), identity_like(a, a.size(-1)), a), failed};
}

// Stands for the default of RankOptions, which follows the shape. Saved graphs hold this number.
constexpr double kUsualRtol = -1;
// Without this bound, a million rows in f32 would lose all that is under an eighth of the largest.
constexpr double kLargestUsualRtol = 1e-4;

double rtol_for(std::string_view name, const linalg::RankOptions& options) {
  if (options.rtol && !(*options.rtol >= 0))
    fail(ErrorKind::kInvalidArgument, name, ": rtol is ", *options.rtol);
  return options.rtol.value_or(kUsualRtol);
}

// Which of the descending singular values of `a` count as 0. NaN does not.
Tensor is_negligible(const Tensor& a, const Tensor& values, double rtol) {
  const Tensor largest = slice(values, -1, 0, 1);
  if (rtol >= 0) return values <= rtol * largest;
  const auto side = [&](int axis) { return full({}, a.size(axis), values.dtype(), a.device()); };
  return values <=
         minimum(maximum(side(-2), side(-1)) * epsilon_of(a.dtype()), kLargestUsualRtol) * largest;
}

Tensor rank_from(const Tensor& a, const Tensor& values, double rtol) {
  return where(any(isnan(values), -1), -1, sum(!is_negligible(a, values, rtol), -1));
}

Tensor by_singular_values(const Tensor& a, double rtol) {
  const Tensors svd = apply_all(kSvd, Tensors{a}, {/*vectors=*/true});
  const Tensor weights = where(is_negligible(a, svd[0], rtol), 0, 1 / svd[0]);
  return matmul(stretched(svd[2], per_column(weights)), adjoint(svd[1]));
}

// The derivative of `pinv` holds at repeated singular values, which that of the factors does not,
// but it takes what is cut off for 0. So the factors serve where more than rounding is cut off.
Tensor pseudo_inverse(const Tensor& a, double rtol) {
  if (a.size(-2) < a.size(-1)) return adjoint(pseudo_inverse(adjoint(a), rtol));
  Tensor whole = apply(kPinv, {a}, {rtol});
  if (rtol <= epsilon_of(a.dtype())) return whole;
  const Tensor values = linalg::svdvals(stop_gradient(a));
  const Tensor is_cut =
      per_matrix(any(is_negligible(a, values, rtol) & !is_negligible(a, values, kUsualRtol), -1));
  return where(is_cut, by_singular_values(where(is_cut, a, stop_gradient(a)), rtol), whole);
}

}  // namespace

REEL_EARLY const Op kSolve(solver("solve", {{"adjoint", AttributeSpec::kFlag}}, solve_formula));

REEL_EARLY const Op kSolveTriangular(solver("solve_triangular",
                                            {{"lower", AttributeSpec::kFlag},
                                             {"unit_diagonal", AttributeSpec::kFlag}}));

REEL_EARLY const Op kPinv(on_stacks(
    "pinv",
    [](const Call& call) -> Types {
      check_stack(call.op.name, call.type(0), Sides::kAny);
      const Shape& shape = call.shape(0);
      return {{call.dtype(0), stack_shape(shape, {shape[-1], shape[-2]})}};
    },
    {{"rtol", AttributeSpec::kReal}},
    [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      return {by_singular_values(in[0], attributes.real(0))};
    }));

Tensor inverse_of(MatrixFault fault, const Tensor& a, Tensor* status) {
  check_stack(name_of(fault), type_of(a), Sides::kSquare);
  return solved(fault, a, identity_like(a, a.size(-1)), status, by_elimination(status));
}

}  // namespace internal

using namespace internal;

Tensor linalg::solve(const Tensor& a, const Tensor& b, const SolveOptions& options) {
  return solved(MatrixFault::kInSolve, a, b, options.status, by_elimination(options.status));
}

Tensor linalg::inv(const Tensor& a, const SolveOptions& options) {
  return inverse_of(MatrixFault::kInInv, a, options.status);
}

Tensor linalg::solve_triangular(const Tensor& a, const Tensor& b, Triangle triangle,
                                const TriangularOptions& options) {
  const auto method = [&](const Tensor& given, const Tensor& sides) -> Tensors {
    const auto [sound, failed] =
        sound_triangles(given, triangle == Triangle::kLower, options.unit_diagonal, options.status);
    const bool lower = (triangle == Triangle::kLower) != options.adjoint;
    return {
        substituted(options.adjoint ? adjoint(sound) : sound, sides, lower, options.unit_diagonal),
        failed};
  };
  return solved(MatrixFault::kInSolveTriangular, a, b, options.status, method);
}

Tensor linalg::cholesky_solve(const Tensor& factor, const Tensor& b,
                              const CholeskyOptions& options) {
  const auto method = [&](const Tensor& given, const Tensor& sides) -> Tensors {
    const auto [lower, failed] =
        sound_triangles(options.upper ? adjoint(given) : given, /*lower=*/true,
                        /*unit_diagonal=*/false, options.status);
    return {substituted(adjoint(lower), substituted(lower, sides, /*lower=*/true), /*lower=*/false),
            failed};
  };
  return solved(MatrixFault::kInCholeskySolve, factor, b, options.status, method);
}

Tensor linalg::pinv(const Tensor& a, const RankOptions& options) {
  const StackArgument wide("pinv", a, Sides::kAny);
  return wide.narrow(pseudo_inverse(*wide, rtol_for("pinv", options)));
}

Tensor linalg::matrix_rank(const Tensor& a, const RankOptions& options) {
  const StackArgument wide("matrix_rank", a, Sides::kAny);
  return rank_from(*wide, svdvals(stop_gradient(*wide)), rtol_for("matrix_rank", options));
}

linalg::LeastSquares linalg::lstsq(const Tensor& a, const Tensor& b, const RankOptions& options) {
  const StackArgument wide("lstsq", a, Sides::kAny);
  const Tensor sides = right_hand_side("lstsq", a, b);
  const double rtol = rtol_for("lstsq", options);
  const Tensor inverse = pseudo_inverse(*wide, rtol);
  // A product with an inverse leaves a larger residual than need be, and one correction mends that.
  Tensor x = matmul(inverse, sides);
  x += matmul(inverse, sides - matmul(*wide, x));
  const Tensor residuals = sum(squared_magnitude(sides - matmul(*wide, x)), -2);
  const Tensor values = svdvals(*wide);
  return {wide.narrow(b.rank() == 1 ? squeeze(x, -1) : x),
          wide.narrow(b.rank() == 1 ? squeeze(residuals, -1) : residuals),
          rank_from(*wide, values, rtol), wide.narrow(values)};
}

}  // namespace reel
