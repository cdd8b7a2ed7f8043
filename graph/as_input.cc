#include "reel/graph/as_input.h"

#include "reel/core/base/fail.h"
#include "reel/core/ops.h"

namespace reel::internal {

Tensor as_input(const Tensor& given, DType dtype) {
  if (given.dtype() == dtype) return given;
  Tensor converted = cast(given, dtype);
  const bool may_round = is_inexact(dtype) && (is_complex(dtype) || !is_complex(given.dtype()));
  const Tensor survives = may_round ? isfinite(converted) == isfinite(given)
                                    : (cast(converted, given.dtype()) == given) &
                                          ((converted < 0) == (real(given) < 0));
  if (!all(survives).item<bool>())
    fail(ErrorKind::kDTypeMismatch, "it is ", dtype, ", which cannot hold all the ", given.dtype(),
         " values that it is given");
  return converted;
}

}  // namespace reel::internal
