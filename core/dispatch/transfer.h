#pragma once

#include "reel/core/ir/op.h"

namespace reel::internal {

// (x; is_cpu, index): the same values on another device. It is the only op whose result does not
// lie where its inputs do. No file records a device, so a saved graph has a `copy` in its place.
extern const Op kTo;

// The device that the attributes of kTo name.
Device destination_of(const Attributes& attributes);

// A dense copy of `x` on another device, without history. No recorder hears of it.
Tensor copy_to_device(const Tensor& x, Device device);

}  // namespace reel::internal
