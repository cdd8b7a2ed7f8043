#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include "reel/autograd/callable.h"

namespace reel {
namespace internal {

Tensor call_without_keeping(const std::function<Tensor()>& call);

}  // namespace internal

// `f`, a function or a module that returns a tensor, made to drop the values in between that
// have history: its gradient computes them again. Others, such as a dropout mask, are kept. `f`
// itself runs once, so random draws and assignments are not repeated, and the gradients are the
// same as without this.
template <typename Function = internal::UnaryFunction>
auto checkpoint(Function f) {
  return [f = std::move(f)]<typename... Args>(const Args&... arguments) -> Tensor
           requires std::invocable<const Function&, const Args&...>
  { return internal::call_without_keeping([&] { return f(arguments...); }); };
}

}  // namespace reel
