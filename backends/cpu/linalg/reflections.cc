#include "reel/backends/cpu/linalg/reflections.h"

#include "reel/backends/cpu/linalg/reductions.h"

namespace reel::internal::cpu {
namespace {

constexpr std::int64_t kPanel = 32;

// Multiplies `c` by the product of a panel's reflections, or by its adjoint. That product is
// I - v inverse(s) v*, where s is the upper triangle of v* v with the weights' inverses on its
// diagonal.
template <typename T>
void reflect(Block<T> panel, const T* weights, Block<T> c, bool adjoint) {
  if (c.columns == 0) return;
  const OwnedBlock<T> v(panel.rows, panel.columns);
  fill(v, [=](std::int64_t i, std::int64_t j) {
    if (i < j || weights[j] == T{0}) return T{0};
    return i == j ? T{1} : panel(i, j);
  });
  // Both of these hold negatives, which cancel.
  const OwnedBlock<T> s(v.columns, v.columns);
  const OwnedBlock<T> w(v.columns, c.columns);
  for (const auto& [product, factor] : {std::pair<Block<T>, Block<T>>(s, v), {w, c}}) {
    std::fill_n(product.data, product.rows * product.columns, T{0});
    subtract_product(product, v.adjoint(), factor);
  }
  // The real part of such an inverse is half of v* v. Taking that keeps the product orthogonal even
  // where a column was so small that its squares underflowed.
  for (std::int64_t k = 0; k < s.rows; ++k) {
    const T inverse = weights[k] == T{0} ? T{0} : T{1} / weights[k];
    s.at(k, k) =
        weights[k] == T{0} ? T{1} : 0.5 * std::real(s.at(k, k)) - (inverse - std::real(inverse));
  }
  substitute<T>(adjoint ? s.adjoint() : s.part(0, 0), w, /*lower=*/adjoint);
  subtract_product<T>(c, v, w);
}

}  // namespace

// From the last panel to the first, each leaves alone the columns to its left.
template <typename T>
void multiply_reflections(Block<T> vectors, const T* weights, Block<T> q) {
  fill_identity(q);
  for (std::int64_t panel = divide_up(vectors.columns, kPanel); panel-- > 0;) {
    const std::int64_t k = panel * kPanel;
    reflect(vectors.part(k, k, vectors.rows, kPanel), weights + k, q.part(k, k), /*adjoint=*/false);
  }
}

template <typename T>
void triangulate(Block<T> a, T* weights) {
  const std::int64_t count = std::min(a.rows, a.columns);
  for (std::int64_t k = 0; k < count; k += kPanel) {
    const Block<T> panel = a.part(k, k, a.rows, std::min(kPanel, count - k));
    reduce_to_triangle(panel, weights + k);
    reflect(panel, weights + k, a.part(k, k + panel.columns), /*adjoint=*/true);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define REEL_INSTANTIATE_REFLECTIONS(T)                             \
  template void multiply_reflections(Block<T>, const T*, Block<T>); \
  template void triangulate(Block<T>, T*);
REEL_FOR_EACH_WIDE(REEL_INSTANTIATE_REFLECTIONS)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace reel::internal::cpu
