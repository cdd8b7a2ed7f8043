#pragma once

#include "reel/core/ops/activations.h"
#include "reel/core/ops/trigonometry.h"
#include "reel/training/nn/module.h"

namespace reel::nn {

// A function of one tensor, as a module.
template <Tensor (*kFunction)(const Tensor&)>
class Activation : public Cloneable<Activation<kFunction>> {
 public:
  Tensor operator()(const Tensor& x) const { return kFunction(x); }
};

using Gelu = Activation<gelu>;
using Relu = Activation<relu>;
using Sigmoid = Activation<sigmoid>;
using Silu = Activation<silu>;
using Tanh = Activation<tanh>;

}  // namespace reel::nn
