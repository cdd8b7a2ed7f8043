#pragma once

#include <concepts>
#include <functional>
#include <utility>
#include <vector>

#include "reel/autograd/gradients.h"

namespace reel {
namespace internal {
Tensor gradient_at(const std::function<Tensor(const Tensor&)>& f, const Tensor& x);
}  // namespace internal

// The gradient of `loss`, which has one element, for every trainable Variable that it depends on,
// or for those among `variables`. Throws kGradient if there is none.
Gradients backward(const Tensor& loss);
Gradients backward(const Tensor& loss, const std::vector<Variable>& variables);

// The function that gives the gradient of `f`, whose result has one element, at its argument. It
// can be differentiated in turn, by its argument and by the Variables that `f` uses.
// The default type lets an overloaded function, such as `sum`, be passed by name.
template <std::invocable<const Tensor&> Function = Tensor (*)(const Tensor&)>
auto grad(Function f) {
  return [f = std::move(f)](const Tensor& x) { return internal::gradient_at(std::cref(f), x); };
}

}  // namespace reel
