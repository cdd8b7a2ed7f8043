#include "reel/core/ops/linalg/iterations.h"

#include <cmath>

#include "reel/core/ops/control/control.h"
#include "reel/core/ops/linalg/matrices.h"
#include "reel/core/ops/linalg/stacks.h"
#include "reel/core/ops/statistics/sorting.h"

namespace reel::internal {
namespace {

using Carries = std::span<const Tensor>;

// Ten or so are enough, and this only bounds the time.
constexpr std::int64_t kMostSweeps = 60;

Tensor positions_of(const Tensor& a, std::int64_t axis) {
  return arange(a.size(axis), DType::kI32, a.device());
}

bool has_empty_matrices(const Tensor& a) { return a.size(-2) == 0 || a.size(-1) == 0; }

Tensors zero_results(const Op& op, const Attributes& attributes, const Tensor& a) {
  Tensors results;
  for (const TensorType& type : op.result_types(attributes, TypeRefs{&type_of(a)}))
    results.push_back(zeros(type.shape, type.dtype, a.device()));
  return results;
}

// `(I - weight v v*) a`, for a column v.
Tensor reflected(const Tensor& a, const Tensor& v, const Tensor& weight) {
  return a - weight * v * sum(conj(v) * a, -2, /*keepdims=*/true);
}

// The vector and the weight of the reflection that clears column `j` below its diagonal.
std::pair<Tensor, Tensor> reflection_for(const Tensor& a, const Tensor& j) {
  const Tensor rows = per_row(positions_of(a, -2));
  const Tensor column = where(rows >= j, dynamic_slice(a, -1, j, 1), 0);
  const Tensor x = shrunk(column, scale_of(column));
  const Tensor head = dynamic_slice(x, -2, j, 1);
  const Tensor rest = sum(where(rows > j, squared_magnitude(x), 0), -2, /*keepdims=*/true);
  const Tensor length = sqrt(squared_magnitude(head) + rest);
  const Tensor target = where(real(head) < 0, length, -length);
  const Tensor gap = head - cast(target, a.dtype());
  const Tensor is_clear = (rest == 0) & (imag(head) == 0);
  return {where(rows == j, 1, where(is_clear, 0, x / gap)),
          where(is_clear, 0, -shrunk(gap, target))};
}

// The order that swaps column `j` with the one from there on that has the most left below row `j`.
Tensor longest_first(const Tensor& a, const Tensor& j) {
  const Tensor columns = positions_of(a, -1);
  const Tensor left = where((per_row(positions_of(a, -2)) >= j) & (columns >= j), a, 0);
  const Tensor lengths = sum(squared_magnitude(shrunk(left, scale_of(left))), -2);
  const Tensor longest = argmax(where(columns >= j, lengths, -1), -1, /*keepdims=*/true);
  return where(columns == j, longest, where(columns == longest, j, columns));
}

// Plane rotations that each make two columns orthogonal, or clear an element of a Hermitian matrix.
class Rotations {
 public:
  // For each column: the diagonal element, and that in the row of its partner. An element that is
  // no larger than `floor` stays.
  Rotations(const Tensor& partners, const Tensor& own, const Tensor& coupling, const Tensor& floor)
      : partners_(partners) {
    const Tensor mutual = stretched(coupling + conj(take(coupling, partners, -1)), 0.5);
    const Tensor size = abs(mutual);
    const Tensor gap = 0.5 * (take(own, partners, -1) - own);
    const Tensor columns = positions_of(own, -1);
    const Tensor span = abs(gap) + hypot(gap, size);
    const Tensor is_below = (gap > 0) | ((gap == 0) & (columns < partners));
    const Tensor turns = (size > floor) & (columns != partners);
    const Tensor tangent = where(turns, shrunk(mutual, where(is_below, -span, span)), 0);
    cosine_ = per_column(rsqrt(1 + squared_magnitude(tangent)));
    sine_ = stretched(per_column(tangent), cosine_);
    any_turn = any(turns);
  }

  Tensor operator()(const Tensor& a) const {
    return stretched(a, cosine_) + take(a, partners_, -1) * sine_;
  }

  Tensor any_turn;

 private:
  Tensor partners_;
  Tensor cosine_;
  Tensor sine_;
};

// Rotates `a` until a whole sweep over its pairs of columns finds nothing to do, which NaN also
// brings about. Gives `a`, and with `vectors` the product of the rotations.
template <typename Choose>
Tensors sweep_until_still(const Tensor& a, bool vectors, bool both_sides, Choose choose) {
  const std::int64_t count = a.size(-1);
  const auto round = [&](Carries state, Carries number) {
    const Rotations rotate = choose(state[1], (number[0] + count - positions_of(a, -1)) % count);
    const Tensor turned = rotate(state[1]);
    Tensors next = {state[0] | rotate.any_turn, both_sides ? rotate(adjoint(turned)) : turned};
    if (vectors) next.push_back(rotate(state[2]));
    return next;
  };
  const auto sweep = [&](Carries state, Carries /*none*/) {
    Tensors carries(state.begin(), state.end());
    carries[0] = zeros_like(state[0]);
    return scan_tensors("linalg", round, carries, Tensors{positions_of(a, -1)}, count);
  };
  Tensors start = {full({}, true, DType::kBool, a.device()), a};
  if (vectors) start.push_back(identity_like(transpose_last(a), count));
  const Tensors last = while_tensors(sweep, start, kMostSweeps);
  return {last.begin() + 1, last.end()};
}

}  // namespace

Tensors qr_by_reflections(const Attributes& attributes, std::span<const Tensor> inputs) {
  const Tensor& a = inputs[0];
  const Tensor unmoved = broadcast_to(positions_of(a, -1), stack_shape(a.shape(), {a.size(-1)}));
  if (has_empty_matrices(a)) {
    const Tensors empty = zero_results(kQr, attributes, a);
    return {empty[0], empty[1], unmoved};
  }
  const auto clear = [&](Carries state, Carries j) -> Tensors {
    Tensor work = state[0];
    Tensor order = state[1];
    if (attributes.flag(0)) {
      const Tensor swap = longest_first(work, j[0]);
      work = in_order(work, swap, -1);
      order = take_along_axis(order, swap, -1);
    }
    const auto [v, weight] = reflection_for(work, j[0]);
    return {reflected(work, v, conj(weight)), order, v, weight};
  };
  const std::int64_t least = std::min(a.size(-2), a.size(-1));
  const Tensors cleared = scan_tensors("qr", clear, Tensors{a, unmoved},
                                       Tensors{arange(least, DType::kI32, a.device())}, least);
  const auto gather = [](Carries q, Carries h) -> Tensors { return {reflected(q[0], h[0], h[1])}; };
  const Tensors q = scan_tensors("qr", gather, Tensors{identity_like(a, least)},
                                 Tensors{cleared[2], cleared[3]}, least, /*reverse=*/true);
  const Tensor r = slice(cleared[0], -2, 0, least);
  return {q[0], where(on_diagonal(r), cast(real(r), r.dtype()), triu(r)), cleared[1]};
}

Tensors eigh_by_rotations(const Attributes& attributes, std::span<const Tensor> inputs) {
  if (has_empty_matrices(inputs[0])) return zero_results(kEigh, attributes, inputs[0]);
  const Tensor scale = scale_of(inputs[0]);
  const auto choose = [](const Tensor& a, const Tensor& partners) {
    const Tensor own = real(diagonal_of(a));
    const Tensor floor = epsilon_of(a.dtype()) * max(abs(own), -1, /*keepdims=*/true);
    return Rotations(partners, own, diagonal_of(take(a, partners, -2)), floor);
  };
  const Tensors still = sweep_until_still(hermitian_part(shrunk(inputs[0], scale)),
                                          attributes.flag(0), /*both_sides=*/true, choose);
  const Tensor values = real(diagonal_of(still[0])) * squeeze(scale, -1);
  const Tensor order = argsort(values);
  Tensors results = {take_along_axis(values, order, -1)};
  if (attributes.flag(0))
    results.push_back(where(isfinite(scale), in_order(still[1], order, -1), kNan));
  return results;
}

// The columns are rotated until they are orthogonal, and their lengths are then the singular
// values. A last `qr` gives directions to those that have no length.
Tensors svd_by_rotations(const Attributes& attributes, std::span<const Tensor> inputs) {
  const Tensor& a = inputs[0];
  if (has_empty_matrices(a)) return zero_results(kSvd, attributes, a);
  if (a.size(-2) < a.size(-1)) {
    Tensors results = svd_by_rotations(attributes, Tensors{adjoint(a)});
    if (attributes.flag(0)) std::swap(results[1], results[2]);
    return results;
  }
  const double epsilon = epsilon_of(a.dtype());
  const auto choose = [&](const Tensor& g, const Tensor& partners) {
    const Tensor own = sum(squared_magnitude(g), -2);
    const Tensor lengths = maximum(sqrt(own), epsilon);
    const double tolerance = epsilon * std::sqrt(static_cast<double>(a.size(-2)));
    return Rotations(partners, own, sum(conj(take(g, partners, -1)) * g, -2),
                     tolerance * (lengths * take(lengths, partners, -1)));
  };
  const Tensor scale = scale_of(a);
  const Tensors still =
      sweep_until_still(shrunk(a, scale), attributes.flag(0), /*both_sides=*/false, choose);
  const Tensor values = sqrt(sum(squared_magnitude(still[0]), -2)) * squeeze(scale, -1);
  const Tensor order = argsort(values, -1, /*descending=*/true);
  if (!attributes.flag(0)) return {take_along_axis(values, order, -1)};
  const Tensors qr = apply_all(kQr, Tensors{in_order(still[0], order, -1)}, {/*pivoting=*/false});
  return {take_along_axis(values, order, -1), qr[0] * per_column(phase_of(diagonal_of(qr[1]))),
          where(isfinite(scale), in_order(still[1], order, -1), kNan)};
}

}  // namespace reel::internal
