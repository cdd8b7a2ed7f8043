#pragma once

#include <map>
#include <string>

#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

// A Variable for each initializer that seems to be a weight or a buffer, and for each that `chosen`
// names. ONNX does not tell those from constants.
std::map<std::string, Variable> make_variables(const Model& model,
                                               const std::map<std::string, bool>& chosen);

}  // namespace reel::internal::onnx
