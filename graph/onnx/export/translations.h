#pragma once

#include <functional>
#include <string>

#include "reel/core/ir/op.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

class Emitter;

// The names of a node's results.
struct Results : Names {
  Results(Names all) : Names(std::move(all)) {}
  Results(std::string only) : Names{std::move(only)} {}
};

// Writes the emitter's present node in ONNX's operators.
using Translation = std::function<Results(Emitter& out)>;

// Adds those of the loops, the branches and the recurrent layers.
void add_control_translations(OpTable<Translation>& table);

// Null if the op has none.
const Translation* find_translation(const Op& op);

}  // namespace reel::internal::onnx
