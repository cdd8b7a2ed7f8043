#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include "reel/autograd/callable.h"

namespace reel {
namespace internal {

Leaves call_without_keeping(const std::function<Leaves()>& call);
}  // namespace internal

// `f`, a function or a module that returns anything that `compile` can, made to drop the values in
// between that have history: its gradient computes them again. Others, such as a dropout mask, are
// kept. `f` itself runs once, so random draws and assignments are not repeated, and the gradients
// are the same as without this.
template <typename Function = internal::UnaryFunction>
auto checkpoint(Function f) {
  using namespace internal;
  return [f = std::move(f)]<typename... Args>(const Args&... arguments)
    requires std::invocable<const Function&, const Args&...>
  {
    using Result = Plain<std::invoke_result_t<const Function&, const Args&...>>;
    return assemble<Result>(
        call_without_keeping([&] { return leaves_of<Result>(f(arguments...)); }));
  };
}

}  // namespace reel
