#include "reel/core/tensor/scalar.h"

#include <ostream>

namespace reel {

std::ostream& operator<<(std::ostream& out, const Scalar& value) {
  if (is_complex(value.dtype())) {
    return out << value.real() << (value.imag() < 0 ? "" : "+") << value.imag() << 'j';
  }
  return value.is_integer() ? out << value.integer() : out << value.real();
}

}  // namespace reel
