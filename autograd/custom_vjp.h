#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "reel/autograd/callable.h"

namespace reel {
namespace internal {

// A function of tensors with a hand-written derivative. `backward` takes the arguments, then the
// result, then the result's gradient.
struct CustomFunction {
  std::function<Tensor(std::span<const Tensor>)> forward;
  std::function<std::vector<Tensor>(std::span<const Tensor>)> backward;

  Tensor operator()(std::span<const Tensor> arguments) const;
};

inline std::vector<Tensor> as_list(Tensor gradient) { return {std::move(gradient)}; }
inline std::vector<Tensor> as_list(std::vector<Tensor> gradients) { return gradients; }
template <typename Tuple>
  requires(std::tuple_size<Tuple>::value > 0)
std::vector<Tensor> as_list(const Tuple& gradients) {
  return std::apply([](const auto&... each) { return std::vector<Tensor>{each...}; }, gradients);
}

template <std::size_t>
using TensorArgument = const Tensor&;

template <typename Forward, typename Backward, std::size_t... I>
auto make_custom_vjp(Forward forward, Backward backward, std::index_sequence<I...> /*arguments*/) {
  const CustomFunction function{
      [forward](std::span<const Tensor> in) { return forward(in[I]...); },
      [backward](std::span<const Tensor> in) {
        return as_list(backward(in[I]..., in[sizeof...(I)], in[sizeof...(I) + 1]));
      }};
  return [function](TensorArgument<I>... arguments) {
    const Tensor list[] = {arguments...};
    return function(list);
  };
}

template <typename Result, typename... Args>
std::index_sequence_for<Args...> argument_indices(const std::function<Result(Args...)>&);

}  // namespace internal

// `forward`, with `backward` as its derivative. For `y = forward(a, b)`, `backward(a, b, y, dy)`
// returns the gradients of `a` and `b`, as a tuple or a vector, or as a tensor where there is one
// argument. An undefined tensor stands for zeros. Trainable Variables must come in as arguments.
template <typename Forward, typename Backward>
auto custom_vjp(Forward forward, Backward backward) {
  using Indices = decltype(internal::argument_indices(internal::with_signature(forward)));
  return internal::make_custom_vjp(std::move(forward), std::move(backward), Indices());
}

}  // namespace reel
