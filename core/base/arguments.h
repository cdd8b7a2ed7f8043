#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

// Types of parameters, which make a caller's likely guess compile and a likely mistake not.
namespace reel::internal {

// A bool that no number converts to, so that `sum(x, 0, 1)` is not taken for `sum(x, 0, true)`.
class Bool {
 public:
  constexpr Bool(std::same_as<bool> auto value) : value_(value) {}
  constexpr operator bool() const { return value_; }

 private:
  bool value_;
};

// A std::function that also takes an overloaded function, such as `mse_loss`, by name.
template <typename Result, typename... Args>
class AnyFunction : public std::function<Result(Args...)> {
 public:
  AnyFunction() = default;
  template <typename Callable = Result (*)(Args...)>
    requires std::is_invocable_r_v<Result, Callable&, Args...>
  AnyFunction(Callable f) : std::function<Result(Args...)>(std::move(f)) {}
};

}  // namespace reel::internal
