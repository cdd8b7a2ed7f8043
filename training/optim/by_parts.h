#pragma once

#include <functional>

#include "reel/core/ops.h"

// An optimizer takes the two parts of a complex number for two real ones.
namespace reel::internal {

template <typename Function>
Tensor by_parts(const Tensor& a, const Tensor& b, Function f) {
  return is_complex(a.dtype()) ? make_complex(f(real(a), real(b)), f(imag(a), imag(b))) : f(a, b);
}

inline Tensor squared_parts(const Tensor& x) { return by_parts(x, x, std::multiplies()); }

}  // namespace reel::internal
