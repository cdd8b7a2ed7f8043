#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "reel/autograd/callable.h"

// Derivatives of functions. They nest in any order, with one another and with `vmap` and `compile`,
// and `backward` passes through them to the Variables that the function uses.
//
// What is differentiated by may be a tensor, or a tuple, vector, map or struct of them, and its
// derivative has the same form. A tuple is spread over the function's arguments unless the function
// takes it whole.
namespace reel {
namespace internal {

// A function that has run once, and whose history gives its derivatives at that point.
class Linearization {
 public:
  // Errors are in the name of `transform`.
  Linearization(const char* transform, const FlatFunction& f, const Leaves& point);

  Leaves value() const;
  Leaves pull_back(const Leaves& gradients) const;
  Leaves push_forward(const Leaves& tangents) const;

  // Of a function whose result is one real number.
  Leaves gradient() const;

  // Of a function from one real tensor to another.
  Tensor jacobian() const;

 private:
  const char* transform_;
  Leaves arguments_;
  Leaves results_;
};

Leaves hessian_times(const FlatFunction& f, const Leaves& point, const Leaves& direction);

template <typename Function, typename X, typename... Rest>
Linearization linearize(const char* transform, const Function& f, const X& x, const Rest&... rest) {
  return {transform, flatten_first<Plain<X>>(f, rest...), leaves_of<Plain<X>>(x)};
}

template <typename Function, typename X>
using ResultAt = decltype(call_spreading(std::declval<Function>(), std::declval<Plain<X>>()));

}  // namespace internal

// The function that gives the gradient of `f`, whose result is one real number, by its first
// argument. Further arguments are passed on.
template <typename Function = internal::UnaryFunction>
auto grad(Function f) {
  using namespace internal;
  return transformed<Function>([f = std::move(f)]<typename X>(const X& x, const auto&... rest) {
    return assemble<Plain<X>>(linearize("grad", f, x, rest...).gradient());
  });
}

// The same, giving the pair of the result and the gradient.
template <typename Function = internal::UnaryFunction>
auto value_and_grad(Function f) {
  using namespace internal;
  return transformed<Function>([f = std::move(f)]<typename X>(const X& x, const auto&... rest) {
    const Linearization at = linearize("value_and_grad", f, x, rest...);
    auto gradient = assemble<Plain<X>>(at.gradient());
    return std::pair(assemble<Tensor>(at.value()), std::move(gradient));
  });
}

// The pair of `f(x)` and the function from a gradient of that to the gradient of `x`.
template <typename Function = internal::UnaryFunction, typename X>
auto vjp(const Function& f, const X& x) {
  using namespace internal;
  using Y = ResultAt<Function, X>;
  const Linearization at = linearize("vjp", f, x);
  const std::function pull_back = [at](const Y& gradient) {
    return assemble<Plain<X>>(at.pull_back(leaves_of(gradient)));
  };
  return std::pair(assemble<Y>(at.value()), pull_back);
}

// The same for several arguments, whose gradients come as a tuple.
template <typename Function, typename X, typename Next, typename... More>
auto vjp(const Function& f, const X& x, const Next& next, const More&... more) {
  using internal::Plain;
  return vjp(f, std::tuple<Plain<X>, Plain<Next>, Plain<More>...>(x, next, more...));
}

// The pair of `f(x)` and its derivative in the direction `tangent`, by forward mode.
template <typename Function = internal::UnaryFunction, typename X>
auto jvp(const Function& f, const X& x, const internal::Plain<X>& tangent) {
  using namespace internal;
  using Y = ResultAt<Function, X>;
  const Linearization at = linearize("jvp", f, x);
  return std::pair(assemble<Y>(at.value()), assemble<Y>(at.push_forward(leaves_of(tangent))));
}

// The Hessian of `f` at `x`, times `direction`. The Hessian is never stored.
template <typename Function = internal::UnaryFunction, typename X>
auto hvp(const Function& f, const X& x, const internal::Plain<X>& direction) {
  using namespace internal;
  return assemble<Plain<X>>(
      hessian_times(flatten_first<Plain<X>>(f), leaves_of<Plain<X>>(x), leaves_of(direction)));
}

// The function that gives every partial derivative of the real tensor `f(x, ...)` by the real
// tensor `x`. Its axes are those of the result, and then those of `x`.
template <typename Function = internal::UnaryFunction>
auto jacobian(Function f) {
  return internal::transformed<Function>([f = std::move(f)](const Tensor& x, const auto&... rest) {
    return internal::linearize("jacobian", f, x, rest...).jacobian();
  });
}

// The second derivatives of `f`, whose result is one real number. It has the axes of `x` twice.
template <typename Function = internal::UnaryFunction>
auto hessian(Function f) {
  return jacobian(grad(std::move(f)));
}

}  // namespace reel
