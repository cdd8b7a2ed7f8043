#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "reel/autograd/leaves.h"

// Lets Loader and Trainer, which are no templates, carry whatever `compile` takes.
namespace reel::internal {

// A Variable or the like is held as its value.
template <typename T>
using Held = std::conditional_t<std::convertible_to<T, Tensor>, Tensor, std::decay_t<T>>;

// A value that has been taken apart, with its type. It can itself be an argument of `compile`.
struct AnyValue {
  template <typename T>
  static AnyValue of(const T& value) {
    return {&typeid(Held<T>), leaves_of<Held<T>>(value)};
  }

  // Throws unless it is a T. The error says that `taker` wanted one.
  template <typename T>
  T as(const char* taker) const {
    if (*type != typeid(T)) fail_other_type(typeid(T), taker);
    return assemble<T>(leaves);
  }

  // The same, with `change(tensor)` in place of each tensor.
  template <typename Change>
  AnyValue with(const Change& change) const {
    AnyValue changed = *this;
    for (Tensor& tensor : changed.leaves.tensors) tensor = change(tensor);
    return changed;
  }
  AnyValue to(Device device) const;

  [[noreturn]] void fail_other_type(const std::type_info& wanted, const char* taker) const;

  const std::type_info* type = nullptr;
  Leaves leaves;
};

// An example or a batch of any structure.
struct AnyBatch {
  AnyBatch to(Device device) const { return {input.to(device), target.to(device)}; }

  // The extent of the first axis of an input that is a tensor. For any other it is that of the
  // target's first tensor that has axes, or failing that of the input's.
  std::int64_t rows() const;

  AnyValue input;
  AnyValue target;
};

// The name of a type, as C++ writes it.
std::string type_name(const std::type_info& type);

template <typename Function>
concept HasSignature = requires(Function f) { std::function{f}; };

template <typename Result, typename... Args>
std::tuple<std::decay_t<Args>...> parameters_of(const std::function<Result(Args...)>& f);

// A function of as many values as there are `Tensors`, and whose Result is a Tensor or an AnyValue.
// It is taken to be of tensors if it can be, and otherwise of what its signature says. Where that
// has several parameters for one value, the value is a tuple of them.
template <typename Result, typename... Tensors>
class OfAnyValues {
 public:
  OfAnyValues() = default;
  OfAnyValues(std::nullptr_t /*none*/) {}

  // The default type lets an overloaded function, such as `mse_loss`, be passed by name.
  template <typename Function = Tensor (*)(const Tensors&...)>
    requires(!std::same_as<Function, OfAnyValues> &&
             (std::invocable<Function&, const Tensors&...> || HasSignature<Function>))
  OfAnyValues(Function f) {
    if constexpr (requires { &Function::operator bool; }) {
      if (!f) return;
    }
    if constexpr (std::invocable<Function&, const Tensors&...>) {
      hold(std::move(f), std::type_identity<std::tuple<Tensors...>>());
    } else {
      hold(std::move(f), std::type_identity<decltype(parameters_of(std::function{f}))>());
    }
  }

  explicit operator bool() const { return static_cast<bool>(function_); }

  template <typename>
  using Value = const AnyValue&;
  Result call(Value<Tensors>... values) const { return function_(values...); }
  Result operator()(const Tensors&... tensors) const { return call(AnyValue::of(tensors)...); }

 private:
  template <typename Function, typename... Parameters>
  void hold(Function f, std::type_identity<std::tuple<Parameters...>> /*parameters*/) {
    constexpr const char* kTaker = "Trainer: the model, the loss, a metric or the penalty";
    function_ = [f = std::move(f)](Value<Tensors>... values) mutable {
      if constexpr (sizeof...(Parameters) == sizeof...(Tensors)) {
        return as_result(f(values.template as<Parameters>(kTaker)...));
      } else {
        static_assert(sizeof...(Tensors) == 1, "A loss or a metric takes an output and a target.");
        return as_result(std::apply(f, values.template as<std::tuple<Parameters...>>(kTaker)...));
      }
    };
  }

  static Result as_result(const auto& value) {
    if constexpr (std::same_as<Result, AnyValue>) {
      return AnyValue::of(value);
    } else {
      return value;
    }
  }

  std::function<Result(Value<Tensors>...)> function_;
};

}  // namespace reel::internal
