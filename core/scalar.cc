#include "reel/core/scalar.h"

#include <ostream>

namespace reel {

std::ostream& operator<<(std::ostream& out, const Scalar& value) {
  return value.is_integer() ? out << value.integer() : out << value.real();
}

}  // namespace reel
