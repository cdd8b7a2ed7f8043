#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "reel/autograd/callable.h"
#include "reel/graph/graph.h"

namespace reel {
namespace internal {

Graph trace_graph(const FlatFunction& f, std::size_t arity, const std::vector<TensorSpec>& inputs,
                  const std::vector<std::string>& output_names);

template <typename Result, typename... Args>
constexpr std::size_t tensor_arity(const std::function<Result(Args...)>& /*f*/) {
  static_assert((std::is_same_v<std::decay_t<Args>, Tensor> && ...),
                "trace() takes a function of Tensors");
  return sizeof...(Args);
}

}  // namespace internal

// The graph of `f`, with named inputs and outputs. Nothing is computed or changed. An extent given
// as a name may differ from one call of the graph to the next:
//
//   Graph g = trace(model, {{"features", {"batch", 96}}}, {"output"});
template <typename Function>
Graph trace(Function f, const std::vector<TensorSpec>& inputs,
            const std::vector<std::string>& output_names = {}) {
  const auto typed = internal::with_signature(std::move(f));
  return internal::trace_graph(internal::flatten_function(typed), internal::tensor_arity(typed),
                               inputs, output_names);
}

}  // namespace reel
