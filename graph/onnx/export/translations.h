#pragma once

#include <functional>
#include <string>

#include "reel/core/ir/op.h"

namespace reel::internal::onnx {

class Emitter;

// Writes the emitter's present node in ONNX's operators, and returns its result.
using Translation = std::function<std::string(Emitter& out)>;

// Null if the op has none.
const Translation* find_translation(const Op& op);

}  // namespace reel::internal::onnx
