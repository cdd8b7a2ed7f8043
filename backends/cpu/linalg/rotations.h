#pragma once

#include <vector>

#include "reel/backends/cpu/linalg/reductions.h"
#include "reel/backends/cpu/linalg/vector_routines.h"

// The QR iterations that take a matrix of two or three diagonals to one.
namespace reel::internal::cpu {

// Vectors of real numbers that follow an iteration's rotations. Those are put off, and then many
// are applied to a narrow strip while it is in the cache, with other strips on other threads.
class Basis {
 public:
  // With a `length` of 0 it follows nothing.
  Basis(std::int64_t count, std::int64_t length);

  // Element `i` of vector `k`, once `finish` has been called. Two neighbours are a complex number.
  double* at(std::int64_t k, std::int64_t i) const {
    return strips_.data() + (i / kStripWidth * count_ + k) * kStripWidth + i % kStripWidth;
  }

  // A sweep turns vectors `first` and `first + 1`, and with each further rotation the next two.
  void begin_sweep(std::int64_t first);
  void rotate(Rotation rotation) { rotations_.push_back(rotation); }
  void finish();

 private:
  struct Sweep {
    std::int64_t first;
    std::int64_t start;  // Of its rotations.
  };

  void apply_to(double* strip) const;

  std::int64_t count_;
  std::int64_t strip_count_;
  Workspace<double> strips_;
  std::vector<Sweep> sweeps_;
  std::vector<Rotation> rotations_;
};

// Each leaves eigenvalues, or singular values with any signs, on the main diagonal. It gives
// whether the iteration ended.
bool diagonalize_symmetric(Diagonals& matrix, Basis& vectors);
bool diagonalize_bidiagonal(Diagonals& matrix, Basis& left, Basis& right);

}  // namespace reel::internal::cpu
