#pragma once

#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "reel/autograd/leaves.h"

// What transforms and `compile` need to know of the functions that they are given.
namespace reel::internal {

// The default type of a function parameter. It lets an overloaded op be passed by name.
using UnaryFunction = Tensor (*)(const Tensor&);

// What a transform returns: a generic function that takes the arguments of `Function`.
template <typename Function, typename Body>
struct Transformed : Body {
  using Source = Function;
};

template <typename Function, typename Body>
Transformed<Function, Body> transformed(Body body) {
  return {std::move(body)};
}

// The function under all the transforms.
template <typename Function>
struct Innermost : std::type_identity<Function> {};
template <typename Function, typename Body>
struct Innermost<Transformed<Function, Body>> : Innermost<Function> {};

template <typename Function, typename Result, typename... Args>
auto with_arguments_of(const std::function<Result(Args...)>& /*model*/, Function f) {
  return std::function<std::invoke_result_t<Function&, Args...>(Args...)>(std::move(f));
}

// `f` with one signature. A generic function is taken to be of tensors, as few as will do.
template <typename Function, typename... Tensors>
auto with_signature(Function f) {
  using Inner = typename Innermost<Function>::type;
  if constexpr (requires(Inner inner) { std::function{inner}; }) {
    return with_arguments_of(decltype(std::function{std::declval<Inner>()})(), std::move(f));
  } else if constexpr (std::invocable<Inner&, const Tensor&, const Tensors&...>) {
    return with_arguments_of(std::function<void(const Tensor&, const Tensors&...)>(), std::move(f));
  } else {
    static_assert(sizeof...(Tensors) < 8, "Give the types of the function's arguments.");
    if constexpr (sizeof...(Tensors) < 8) return with_signature<Function, Tensors..., Tensor>(f);
  }
}

// How a transform holds an argument or a result: a Variable by its value.
template <typename T>
using Plain =
    std::conditional_t<std::is_same_v<std::decay_t<T>, Variable>, Tensor, std::decay_t<T>>;

// `f(x, rest...)`. A tuple that `f` does not take whole is spread over its first arguments.
template <typename Function, typename X, typename... Rest>
auto call_spreading(const Function& f, const X& x, const Rest&... rest) {
  using Inner = typename Innermost<Function>::type;
  const auto call = [&](const auto&... parts) {
    return Plain<decltype(f(parts..., rest...))>(f(parts..., rest...));
  };
  if constexpr (TupleLike<X> && !std::invocable<const Inner&, const X&, const Rest&...>) {
    return std::apply(call, x);
  } else {
    return call(x);
  }
}

// `f` as a function of the leaves of its first argument, for as long as these references last.
template <typename X, typename Function, typename... Rest>
FlatFunction flatten_first(const Function& f, const Rest&... rest) {
  return [&](const Leaves& x) { return leaves_of(call_spreading(f, assemble<X>(x), rest...)); };
}

}  // namespace reel::internal
