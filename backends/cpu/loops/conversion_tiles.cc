// Tile functions that change the dtype: casts, and the parts of complex numbers.

#include <cmath>
#include <complex>
#include <limits>

#include "reel/backends/cpu/loops/plain_map.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

template <typename To>
struct Convert {
  template <typename From>
  To operator()(From x) const {
    if constexpr (is_half(dtype_of<From>)) {
      return (*this)(static_cast<float>(x));
    } else {
      if constexpr (std::floating_point<From> && is_integer(dtype_of<To>)) {
        using Limits = std::numeric_limits<To>;
        if (std::isnan(x)) return 0;
        if (x <= static_cast<From>(Limits::min())) return Limits::min();
        if (x >= static_cast<From>(Limits::max())) return Limits::max();
      }
      return static_cast<To>(x);
    }
  }
};

template <typename T>
void add_parts(TileTable& table) {
  using Complex = std::complex<T>;
  const PlainRegistrar<Complex> whole(table);
  whole.add(kReal, [](Complex z) { return z.real(); });
  whole.add(kImag, [](Complex z) { return z.imag(); });
  PlainRegistrar<T>(table).add(kComplex, [](T real, T imag) { return Complex(real, imag); });
}

}  // namespace

void add_complex_tiles(TileTable& table) {
  add_parts<float>(table);
  add_parts<double>(table);
}

TileOp cast_tile(DType from, DType to) {
  if (const TileOp on_vectors = vector_cast_tile(from, to); on_vectors.map != nullptr) {
    return on_vectors;
  }
  return visit_real(from, [&]<typename From>() {
    return visit_real(
        to, []<typename To>() { return TileOp{plain_map<Convert<To>, From>, kPlainNanoseconds}; });
  });
}

}  // namespace reel::internal::cpu
