#include "reel/backends/cpu/linalg/orthogonal.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "reel/backends/cpu/linalg/reflections.h"
#include "reel/backends/cpu/linalg/rotations.h"

namespace reel::internal::cpu {
namespace {

// A copy in double precision, divided by a power of two so that no square overflows.
template <typename T>
struct Scaled : OwnedBlock<WideOf<T>> {
  explicit Scaled(Block<T> a) : OwnedBlock<WideOf<T>>(a.rows, a.columns) {
    const auto* parts = reinterpret_cast<const RealOf<T>*>(a.data);
    const std::int64_t count = a.rows * a.columns * (ComplexNumber<T> ? 2 : 1);
    const double largest =
        std::abs(parts[VectorRoutines<RealOf<T>>::active().find_largest(parts, count)]);
    is_finite = std::isfinite(largest);
    if (is_finite && largest > 0) scale = std::ldexp(1, std::min(std::ilogb(largest), 1000));
    fill(*this, [a, inverse = 1 / scale](std::int64_t i, std::int64_t j) {
      return WideOf<T>(a(i, j)) * inverse;
    });
  }

  double scale = 1;
  bool is_finite;
};

template <typename T>
Block<T> row_of(T* values, std::int64_t count) {
  return {values, 1, count, count};
}

template <typename... T>
void fill_with_nan(Block<T>... results) {
  (fill_with(results, T{1} * std::numeric_limits<RealOf<T>>::quiet_NaN()), ...);
}

template <typename Precedes>
std::vector<std::int64_t> order_by(std::int64_t count, Precedes precedes) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);
  return order;
}

// The columns of a result, as an iteration turns them.
template <typename T>
class Columns : public Basis {
 public:
  using Wide = WideOf<T>;

  // They start as a product of reflections, which leaves the first `skipped` rows alone.
  Columns(Block<T> result, Block<Wide> reduced, const Wide* weights, std::int64_t skipped)
      : Basis(result.columns, result.rows * kParts), result_(result) {
    if (result.rows == 0) return;
    const OwnedBlock<Wide> q(result.rows, result.columns);
    if (skipped > 0) fill_identity(q);
    multiply_reflections(reduced.part(skipped, 0, q.rows - skipped, q.columns - skipped), weights,
                         q.part(skipped, skipped));
    for_each_element(q.columns, q.rows,
                     [&](std::int64_t k, std::int64_t i) { element(i, k) = q.at(i, k); });
  }

  // Writes them in `order`, and negates those whose entry of `signs` is negative.
  void write(const std::vector<std::int64_t>& order, const double* signs = nullptr) const {
    fill(result_, [&](std::int64_t i, std::int64_t j) {
      return element(i, order[j]) * (signs != nullptr ? std::copysign(1.0, signs[order[j]]) : 1.0);
    });
  }

 private:
  static constexpr std::int64_t kParts = ComplexNumber<T> ? 2 : 1;

  Wide& element(std::int64_t i, std::int64_t k) const {
    return *reinterpret_cast<Wide*>(at(k, i * kParts));
  }

  Block<T> result_;
};

}  // namespace

template <typename T>
void factorize_qr(Block<T> a, bool pivoting, Block<T> q, Block<T> r, std::int32_t* order) {
  using Wide = WideOf<T>;
  const Scaled<T> work(a);
  std::iota(order, order + a.columns, 0);
  if (!work.is_finite) return fill_with_nan(q, r);
  const Workspace<Wide> weights(q.columns);
  pivoting ? reduce_to_triangle<Wide>(work, weights.data(), order)
           : triangulate<Wide>(work, weights.data());
  fill(r,
       [&](std::int64_t i, std::int64_t j) { return j < i ? Wide{0} : work(i, j) * work.scale; });
  const OwnedBlock<Wide> product(q.rows, q.columns);
  multiply_reflections<Wide>(work.part(0, 0, q.rows, q.columns), weights.data(), product);
  fill(q, Block<Wide>(product));
}

template <typename T>
void factorize_eigh(Block<T> a, RealOf<T>* values, Block<T> vectors) {
  using Wide = WideOf<T>;
  const Scaled<T> given(a);
  if (!given.is_finite) return fill_with_nan(row_of(values, a.rows), vectors);
  const OwnedBlock<Wide> work(a.rows, a.rows);
  fill(work, [&](std::int64_t i, std::int64_t j) {
    return 0.5 * (given(i, j) + conjugate(given(j, i)));
  });
  const Workspace<Wide> weights(a.rows);
  Diagonals matrix = reduce_to_tridiagonal<Wide>(work, weights.data());
  Columns<T> columns(vectors, work, weights.data(), 1);
  if (!diagonalize_symmetric(matrix, columns))
    return fill_with_nan(row_of(values, a.rows), vectors);
  const std::vector<double>& found = matrix.main;
  const auto order =
      order_by(a.rows, [&](std::int64_t i, std::int64_t j) { return found[i] < found[j]; });
  for (std::int64_t i = 0; i < a.rows; ++i)
    values[i] = static_cast<RealOf<T>>(found[order[i]] * given.scale);
  columns.write(order);
}

template <typename T>
void factorize_svd(Block<T> a, RealOf<T>* values, Block<T> u, Block<T> v) {
  using Wide = WideOf<T>;
  if (a.rows < a.columns) return factorize_svd(a.adjoint(), values, v, u);
  const std::int64_t count = a.columns;
  const Scaled<T> work(a);
  if (!work.is_finite) return fill_with_nan(row_of(values, count), u, v);
  const OwnedBlock<Wide> weights(2, count);
  Diagonals matrix = reduce_to_bidiagonal<Wide>(work, &weights.at(0, 0), &weights.at(1, 0));
  Columns<T> left(u, work, &weights.at(0, 0), 0);
  Columns<T> right(v, work.adjoint(), &weights.at(1, 0), 1);
  if (!diagonalize_bidiagonal(matrix, left, right))
    return fill_with_nan(row_of(values, count), u, v);
  const std::vector<double>& found = matrix.main;
  const auto order = order_by(count, [&](std::int64_t i, std::int64_t j) {
    return std::abs(found[i]) > std::abs(found[j]);
  });
  for (std::int64_t i = 0; i < count; ++i)
    values[i] = static_cast<RealOf<T>>(std::abs(found[order[i]]) * work.scale);
  left.write(order);
  right.write(order, found.data());
}

template <typename T>
void factorize_eig(Block<T> a, std::complex<RealOf<T>>* values,
                   Block<std::complex<RealOf<T>>> vectors) {
  const Scaled<T> work(a);
  std::vector<std::complex<double>> found(a.rows);
  const OwnedBlock<std::complex<double>> columns(vectors.rows, vectors.columns);
  if (!work.is_finite ||
      !find_eigenpairs<WideOf<T>>(work, found.data(), vectors.rows > 0 ? &columns : nullptr))
    return fill_with_nan(row_of(values, a.rows), vectors);
  const auto order = order_by(a.rows, [&](std::int64_t i, std::int64_t j) {
    return std::pair(found[i].real(), found[i].imag()) <
           std::pair(found[j].real(), found[j].imag());
  });
  fill(row_of(values, a.rows),
       [&](std::int64_t, std::int64_t j) { return found[order[j]] * work.scale; });
  fill(vectors, [&](std::int64_t i, std::int64_t j) { return columns(i, order[j]); });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define REEL_INSTANTIATE_ORTHOGONAL(T)                                           \
  template void factorize_qr(Block<T>, bool, Block<T>, Block<T>, std::int32_t*); \
  template void factorize_eigh(Block<T>, RealOf<T>*, Block<T>);                  \
  template void factorize_svd(Block<T>, RealOf<T>*, Block<T>, Block<T>);         \
  template void factorize_eig(Block<T>, std::complex<RealOf<T>>*, Block<std::complex<RealOf<T>>>);
REEL_FOR_EACH_INEXACT(REEL_INSTANTIATE_ORTHOGONAL)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace reel::internal::cpu
