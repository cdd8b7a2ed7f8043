#pragma once

#include "reel/core/ir/op.h"
#include "reel/core/ir/size.h"

namespace reel::internal {

// An op applied to inputs whose extents may depend on named dimensions: what `OpSpec::sizes` sees.
class SizedCall {
 public:
  virtual ~SizedCall() = default;

  // As they are at one size of each dimension.
  virtual const Attributes& attributes() const = 0;
  virtual std::size_t input_count() const = 0;

  // A negative axis counts from the end.
  virtual Size extent(std::size_t input, std::int64_t axis) const = 0;
  // An integer attribute, or entry `entry` of one that is a list.
  virtual Size integer(std::size_t attribute, std::int64_t entry = 0) const = 0;
};

}  // namespace reel::internal
