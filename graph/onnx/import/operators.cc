#include "reel/graph/onnx/import/operators.h"

#include <algorithm>

namespace reel::internal::onnx {

const Operators& all_operators() {
  static const Operators sorted = [] {
    Operators all;
    for (const auto family :
         {attention_operators, control_operators, quantized_operators, recurrent_operators,
          elementwise_operators, image_operators, indexing_operators, layer_operators,
          reduction_operators, resize_operators, shaping_operators, signal_operators,
          source_operators})
      std::ranges::move(family(), std::back_inserter(all));
    std::ranges::sort(all, {}, &Operator::type);
    return all;
  }();
  return sorted;
}

const Operator* find_operator(std::string_view type) {
  const auto found = std::ranges::lower_bound(all_operators(), type, {}, &Operator::type);
  return found != all_operators().end() && found->type == type ? &*found : nullptr;
}

}  // namespace reel::internal::onnx
