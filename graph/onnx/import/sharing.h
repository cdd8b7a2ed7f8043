#pragma once

#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

// Makes the layers share weights as they did before they were exported. Exporters merge weights
// that happen to be equal, and copy an embedding's table for the head that is tied to it. Neither
// changes what a model computes, but both change how it trains.
void restore_sharing(Model& model);

// Whether its elements are all equal, as those of a fresh norm or bias are.
bool is_uniform(const Tensor& value);

}  // namespace reel::internal::onnx
