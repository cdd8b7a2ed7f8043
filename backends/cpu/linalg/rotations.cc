#include "reel/backends/cpu/linalg/rotations.h"

#include <cmath>
#include <limits>

namespace reel::internal::cpu {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// So many sweeps pass together over so many vectors of a strip, which then fit the first-level
// cache.
constexpr std::int64_t kSweepsAtOnce = 32;
constexpr std::int64_t kVectorsAtOnce = 80;

// The rotation that takes (x, y) to (length, 0).
struct Aligned : Rotation {
  Aligned(double x, double y) : Rotation{1, 0}, length(std::sqrt(x * x + y * y)) {
    if (length < 1e-140) length = std::hypot(x, y);
    if (length == 0) return;
    cosine = x / length;
    sine = y / length;
  }

  double length;
};

// Calls `sweep(first, last)` on the lowest block that has no negligible element beside its
// diagonal, until there is no such block. Two or three sweeps for each value are usual.
template <typename Sweep>
bool sweep_until_diagonal(Diagonals& matrix, Sweep sweep) {
  const auto is_negligible = [&](std::int64_t i) {
    const double size =
        std::abs(matrix.main[i]) + std::abs(matrix.main[i + 1]) + kEpsilon * kEpsilon;
    if (std::abs(matrix.beside[i]) <= 0.5 * kEpsilon * size) matrix.beside[i] = 0;
    return matrix.beside[i] == 0;
  };
  std::int64_t last = std::ssize(matrix.main) - 1;
  for (std::int64_t sweeps = 40 * last; sweeps >= 0; --sweeps) {
    while (last > 0 && is_negligible(last - 1)) --last;
    if (last == 0) return true;
    std::int64_t first = last - 1;
    while (first > 0 && !is_negligible(first - 1)) --first;
    sweep(first, last);
  }
  return false;
}

// Chases a bulge down the block, with Wilkinson's shift.
void symmetric_sweep(double* d, double* e, std::int64_t first, std::int64_t last, Basis& vectors) {
  const double gap = 0.5 * (d[last - 1] - d[last]);
  const double corner = e[last - 1];
  const double shift =
      d[last] - corner * (corner / (gap + std::copysign(std::hypot(gap, corner), gap)));
  double x = d[first] - shift;
  double bulge = e[first];
  for (std::int64_t k = first; k < last; ++k) {
    const Aligned turn(x, bulge);
    vectors.rotate(turn);
    if (k > first) e[k - 1] = turn.length;
    const double t = turn.sine * (d[k + 1] - d[k]) + 2 * turn.cosine * e[k];
    d[k] += turn.sine * t;
    d[k + 1] -= turn.sine * t;
    x = e[k] = turn.cosine * t - e[k];
    if (k + 1 == last) break;
    bulge = turn.sine * e[k + 1];
    e[k + 1] *= turn.cosine;
  }
}

// Golub and Kahan's sweep, whose shift is the smaller singular value of the last two rows.
void shifted_sweep(double* d, double* e, std::int64_t first, std::int64_t last, Basis& left,
                   Basis& right) {
  const double upper = std::abs(d[last - 1]);
  const double lower = std::abs(d[last]);
  const double shift =
      2 * upper * lower /
      (std::hypot(upper + lower, e[last - 1]) + std::hypot(upper - lower, e[last - 1]));
  double x = (std::abs(d[first]) - shift) * (std::copysign(1, d[first]) + shift / d[first]);
  double bulge = e[first];
  for (std::int64_t k = first; k < last; ++k) {
    const Aligned across(x, bulge);
    right.rotate(across);
    if (k > first) e[k - 1] = across.length;
    const double beside = across.cosine * e[k] - across.sine * d[k];
    const double next = across.cosine * d[k + 1];
    const Aligned down(across.cosine * d[k] + across.sine * e[k], across.sine * d[k + 1]);
    left.rotate(down);
    d[k] = down.length;
    x = e[k] = down.cosine * beside + down.sine * next;
    d[k + 1] = down.cosine * next - down.sine * beside;
    if (k + 1 == last) break;
    bulge = down.sine * e[k + 1];
    e[k + 1] *= down.cosine;
  }
}

// Demmel and Kahan's sweep with no shift, which subtracts nothing. It moves a singular value that
// is far smaller than the rest to the bottom, where a shift would be lost in rounding.
void unshifted_sweep(double* d, double* e, std::int64_t first, std::int64_t last, Basis& left,
                     Basis& right) {
  Aligned across(1, 0);
  Aligned down(1, 0);
  for (std::int64_t k = first; k < last; ++k) {
    across = Aligned(d[k] * across.cosine, e[k]);
    right.rotate(across);
    if (k > first) e[k - 1] = down.sine * across.length;
    down = Aligned(down.cosine * across.length, d[k + 1] * across.sine);
    left.rotate(down);
    d[k] = down.length;
  }
  e[last - 1] = d[last] * across.cosine * down.sine;
  d[last] *= across.cosine * down.cosine;
}

}  // namespace

Basis::Basis(std::int64_t count, std::int64_t length)
    : count_(count),
      strip_count_(divide_up(length, kStripWidth)),
      strips_(strip_count_ * count * kStripWidth) {
  if (length > 0) std::fill_n(at(0, (strip_count_ - 1) * kStripWidth), count * kStripWidth, 0.0);
}

void Basis::begin_sweep(std::int64_t first) {
  if (std::ssize(sweeps_) == kSweepsAtOnce) finish();
  sweeps_.push_back({first, std::ssize(rotations_)});
}

void Basis::finish() {
  sweeps_.push_back({0, std::ssize(rotations_)});
  const Work work{strip_count_, 3 * static_cast<double>(strip_count_ * std::ssize(rotations_))};
  work.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t strip = begin; strip < end; ++strip) apply_to(at(0, strip * kStripWidth));
  });
  sweeps_.clear();
  rotations_.clear();
}

// Each sweep stays one vector behind the one before it, which has finished with those.
void Basis::apply_to(double* strip) const {
  const auto rotate_strip = WideRoutines::active().rotate_strip;
  for (std::int64_t front = 0; front < count_ + kSweepsAtOnce; front += kVectorsAtOnce) {
    for (std::int64_t i = 0; i + 1 < std::ssize(sweeps_); ++i) {
      const auto [first, start] = sweeps_[i];
      const std::int64_t begin = std::max(front - i, first);
      const std::int64_t end =
          std::min(front - i + kVectorsAtOnce, first + sweeps_[i + 1].start - start);
      if (begin < end)
        rotate_strip(std::span(rotations_).subspan(start + begin - first, end - begin),
                     strip + begin * kStripWidth);
    }
  }
}

bool diagonalize_symmetric(Diagonals& matrix, Basis& vectors) {
  const bool has_ended = sweep_until_diagonal(matrix, [&](std::int64_t first, std::int64_t last) {
    vectors.begin_sweep(first);
    symmetric_sweep(matrix.main.data(), matrix.beside.data(), first, last, vectors);
  });
  vectors.finish();
  return has_ended;
}

bool diagonalize_bidiagonal(Diagonals& matrix, Basis& left, Basis& right) {
  double* const d = matrix.main.data();
  double* const e = matrix.beside.data();
  const bool has_ended = sweep_until_diagonal(matrix, [&](std::int64_t first, std::int64_t last) {
    left.begin_sweep(first);
    right.begin_sweep(first);
    double least = std::abs(d[last]);
    double most = least;
    for (std::int64_t k = first; k < last; ++k) {
      least = std::min(least, std::abs(d[k]));
      most = std::max(most, std::abs(d[k]) + std::abs(e[k]));
    }
    (least <= 1e-10 * most ? unshifted_sweep : shifted_sweep)(d, e, first, last, left, right);
  });
  left.finish();
  right.finish();
  return has_ended;
}

}  // namespace reel::internal::cpu
