#pragma once

#include <span>

#include "reel/backends/cpu/linalg/block.h"

// The inner loops of the factorisations, on real numbers, at the best instruction set.
namespace reel::internal::cpu {

template <typename T>
struct VectorRoutines {
  static const VectorRoutines& active();

  // Of [rows, columns]. Each stride is from a row to the next.
  void (*transpose)(const T* from, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                    T* to, std::int64_t to_stride);
  void (*negate)(T* x, std::int64_t count);
  void (*divide)(T* x, std::int64_t count, T divisor);
  // y -= factor x
  void (*subtract_multiple)(T* y, T factor, const T* x, std::int64_t count);
  // The first position of the largest magnitude, or of NaN.
  std::int64_t (*find_largest)(const T* x, std::int64_t count);
  // `substitute` for a small lower triangle. The strides of both may be negative.
  void (*substitute)(Block<T> a, Block<T> b, bool unit_diagonal);
};

// Row i becomes `cosine` times itself plus `sine` times row i + 1, and that row turns with it.
struct Rotation {
  double cosine;
  double sine;
};

// Each row of a strip has this many numbers.
inline constexpr std::int64_t kStripWidth = 32;

// Those that only double precision needs. Of a symmetric matrix they use the upper triangle.
struct WideRoutines {
  static const WideRoutines& active();

  // Applies rotations to rows 0 and 1 of a strip, then to rows 1 and 2, and so on.
  void (*rotate_strip)(std::span<const Rotation> rotations, double* strip);
  // y += factor a x
  void (*add_symmetric_product)(Block<double> a, const double* x, double factor, double* y);
  // a += factor (u v* + v u*)
  void (*add_outer_products)(Block<double> a, const double* u, const double* v, double factor);
};

}  // namespace reel::internal::cpu
