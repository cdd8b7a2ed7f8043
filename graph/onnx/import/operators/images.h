#pragma once

#include "reel/graph/onnx/import/node_call.h"

// What the quantised operators share with those on floats.
namespace reel::internal::onnx {

// A Conv and an AveragePool with the node's attributes. `bias` may be undefined.
Tensor convolution_of(NodeCall& call, const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor average_pool_of(NodeCall& call, const Tensor& image);

}  // namespace reel::internal::onnx
