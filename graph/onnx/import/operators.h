#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "reel/graph/onnx/import/node_call.h"

// What each ONNX operator means, in Reel's ops.
namespace reel::internal::onnx {

// The last whose changes to these operators have been checked against ONNX's changelog.
inline constexpr std::int64_t kNewestOpset = 26;

struct Outputs : std::vector<Tensor> {
  using vector::vector;
  Outputs(Tensor only) : vector{std::move(only)} {}
};

struct Operator {
  std::string_view type;
  std::int64_t since;  // The first opset at which `run` is right.
  std::function<Outputs(NodeCall& call)> run;
};

using Operators = std::vector<Operator>;

// In the order of their types.
const Operators& all_operators();

// Null if Reel lacks it.
const Operator* find_operator(std::string_view type);

// One for each file of operators/.
Operators attention_operators();
Operators control_operators();
Operators elementwise_operators();
Operators image_operators();
Operators indexing_operators();
Operators layer_operators();
Operators quantized_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators shaping_operators();
Operators signal_operators();
Operators source_operators();

}  // namespace reel::internal::onnx
