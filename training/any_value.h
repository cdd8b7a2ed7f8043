#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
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

  template <typename T>
  bool is() const {
    return *type == typeid(T);
  }

  // Throws unless it is a T. The error says that `taker` wanted one.
  template <typename T>
  T as(const char* taker) const {
    if (!is<T>()) fail_other_type(typeid(T), taker);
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
  bool is_on(Device device) const;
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

template <typename T>
concept TensorOrOptional = std::same_as<T, Tensor> || std::same_as<T, std::optional<Tensor>>;

// The parameters of `Function` as a tuple. With `kIfAllTensors` it is empty unless each is a tensor
// or an optional one. It is empty too for a function that has no one signature.
template <bool kIfAllTensors, typename Function>
auto declared_parameters() {
  if constexpr (HasSignature<Function>) {
    using Declared = decltype(parameters_of(std::function{std::declval<Function>()}));
    return []<typename... Parameters>(std::type_identity<std::tuple<Parameters...>>) {
      constexpr bool kCounts = !kIfAllTensors || (TensorOrOptional<Parameters> && ...);
      return std::type_identity<std::conditional_t<kCounts, Declared, std::tuple<>>>();
    }(std::type_identity<Declared>());
  } else {
    return std::type_identity<std::tuple<>>();
  }
}

// A function of as many values as there are `Tensors`, and whose Result is a Tensor or an AnyValue.
// It takes tensors if it can be called with them, and what its signature says. Where that has
// several parameters for one value, the value is a tuple of them, less any that have defaults.
template <typename Result, typename... Tensors>
class OfAnyValues {
  template <typename>
  using Value = const AnyValue&;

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
    function_ = [f = std::move(f)](Value<Tensors>... values) mutable {
      constexpr bool kTakesTensors = std::invocable<Function&, const Tensors&...>;
      if constexpr (kTakesTensors) {
        if ((values.template is<Tensor>() && ...))
          return as_result(f(values.template as<Tensors>(kTaker)...));
      }
      return call_as(f, declared_parameters<kTakesTensors, Function>(), values...);
    };
  }

  explicit operator bool() const { return static_cast<bool>(function_); }

  Result call(Value<Tensors>... values) const { return function_(values...); }
  Result operator()(const Tensors&... tensors) const { return call(AnyValue::of(tensors)...); }

 private:
  static constexpr const char* kTaker = "Trainer: the model, the loss, a metric or the penalty";

  // Throws unless the values are of those types.
  template <typename Function, typename... Parameters>
  static Result call_as(Function& f, std::type_identity<std::tuple<Parameters...>> /*parameters*/,
                        Value<Tensors>... values) {
    if constexpr (sizeof...(Parameters) == sizeof...(Tensors)) {
      return as_result(f(values.template as<Parameters>(kTaker)...));
    } else if constexpr (sizeof...(Tensors) == 1 && sizeof...(Parameters) > 1) {
      return spread<std::tuple<Parameters...>>(f, values...,
                                               std::index_sequence_for<Parameters...>());
    } else {
      static_assert(std::invocable<Function&, const Tensors&...>,
                    "A model takes an input, and a loss or a metric an output and a target.");
      return as_result(f(values.template as<Tensors>(kTaker)...));
    }
  }

  // For a tuple of the first parameters, or of fewer if the function can do without the last.
  template <typename Parameters, typename Function, std::size_t... I>
  static Result spread(Function& f, const AnyValue& value, std::index_sequence<I...> /*first*/) {
    using Tuple = std::tuple<std::tuple_element_t<I, Parameters>...>;
    using Fewer = std::make_index_sequence<sizeof...(I) - 1>;
    if constexpr (takes_first<Parameters, Function>(Fewer())) {
      if (!value.is<Tuple>()) return spread<Parameters>(f, value, Fewer());
    }
    return as_result(std::apply(f, value.as<Tuple>(kTaker)));
  }

  template <typename Parameters, typename Function, std::size_t... I>
  static constexpr bool takes_first(std::index_sequence<I...> /*first*/) {
    return sizeof...(I) > 1 && std::invocable<Function&, std::tuple_element_t<I, Parameters>...>;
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
