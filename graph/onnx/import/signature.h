#pragma once

#include <vector>

#include "reel/graph/onnx/model.h"
#include "reel/graph/onnx/onnx.h"

// From what a model declares to the inputs and outputs of a graph.
namespace reel::internal::onnx {

// The inputs that are no initializers, on the CPU, at the sizes that the options give.
std::vector<TensorSpec> input_specs(const Model& model, const OnnxOptions& options);

// Throws if the graph's outputs are not what the model declares.
void check_outputs(const Model& model, const std::vector<TensorSpec>& outputs);

}  // namespace reel::internal::onnx
