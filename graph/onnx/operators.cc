#include "reel/graph/onnx/operators.h"

#include <map>

namespace reel::internal::onnx {

const Operator* find_operator(std::string_view type) {
  static const std::map<std::string_view, Operator> by_type = [] {
    std::map<std::string_view, Operator> all;
    for (const auto family :
         {elementwise_operators, image_operators, indexing_operators, layer_operators,
          reduction_operators, resize_operators, shaping_operators, source_operators}) {
      for (const Operator& each : family()) all.emplace(each.type, each);
    }
    return all;
  }();
  const auto found = by_type.find(type);
  return found == by_type.end() ? nullptr : &found->second;
}

}  // namespace reel::internal::onnx
