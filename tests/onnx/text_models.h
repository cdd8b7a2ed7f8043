#pragma once

#include "reel/onnx.h"
#include "tests/support.h"

// Small ONNX models, from protobuf's text format.
namespace reel {

// A graph's member of floats, such as `declare("input", "x", "batch 3")`.
std::string declare(const std::string& role, const std::string& name, const std::string& extents);

// Members with no types, as those of a subgraph may be. `names` has spaces between them.
std::string untyped(const std::string& role, const std::string& names);

// `inputs` and `outputs` are names with spaces between them.
std::string node(const std::string& type, const std::string& inputs, const std::string& outputs,
                 const std::string& attributes = "");

// An initializer of i64.
std::string integers(const std::string& name, const Shape& values);

// Writes "model.onnx", whose output is "y". `graph` has the members of a GraphProto, and `others`
// any further members of the ModelProto.
std::filesystem::path write_model(const std::string& graph, const std::vector<int>& opsets = {18},
                                  const std::string& others = "");

}  // namespace reel
