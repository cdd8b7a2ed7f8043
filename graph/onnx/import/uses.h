#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {

bool is_one_of(const ModelNode& node, std::initializer_list<std::string_view> types);

// What a model does with a value that does not depend on its inputs. A use counts through the
// nodes that prepare the value, such as Identity, Cast and Transpose.
struct Uses {
  bool as_weight = false;     // In any of the ways in which layers use their parameters.
  bool as_factor = false;     // Of a matrix product or a convolution.
  bool as_table = false;      // Of an embedding.
  bool as_statistic = false;  // As a batch norm's running mean or variance.
  int readers = 0;            // The inputs of nodes, and the model's outputs, that name it.
};

// By the name of the value.
using UseMap = absl::flat_hash_map<std::string, Uses>;

UseMap find_uses(const Model& model);

// Whether the node needs only the shape and the dtype of this input.
bool reads_only_the_type(const ModelNode& node, std::size_t input);

// Whether a weight may be this input of the node, as a bound or a divisor may not.
bool may_be_weight(const ModelNode& node, std::size_t input);

}  // namespace reel::internal::onnx
