#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/base/small_vector.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/variable.h"

// Turns a function of structured arguments into one of flat lists, which is all that tracing and
// the transforms need.
namespace reel::internal {

// Arguments or results, taken apart. Everything but the tensors' values is fixed by a trace.
struct Leaves {
  SmallVector<Tensor, 4> tensors;
  SmallVector<std::int64_t, 4> numbers;  // Integer arguments, and the lengths of lists.
  SmallVector<Variable, 1> variables;
};

template <typename T>
inline constexpr bool kIsVector = false;
template <typename T>
inline constexpr bool kIsVector<std::vector<T>> = true;
template <typename T, std::size_t kInline>
inline constexpr bool kIsVector<SmallVector<T, kInline>> = true;

template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };

// An aggregate whose `leaves()` ties all its members, in order.
template <typename T>
concept HasLeaves = requires(const T& value) { value.leaves(); };

template <typename T>
void take_apart(const T& value, Leaves& leaves) {
  if constexpr (std::is_same_v<T, Tensor>) {
    leaves.tensors.push_back(value);
  } else if constexpr (std::is_same_v<T, Variable>) {
    leaves.variables.push_back(value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    leaves.numbers.push_back(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, Gradients::Item>) {
    take_apart(std::tie(value.variable, value.gradient), leaves);
  } else if constexpr (kIsVector<T> || std::is_same_v<T, Gradients>) {
    take_apart(value.size(), leaves);
    for (const auto& element : value) take_apart(element, leaves);
  } else if constexpr (HasLeaves<T>) {
    take_apart(value.leaves(), leaves);
  } else {
    static_assert(TupleLike<T>,
                  "A compiled or transformed function takes and returns Tensors, Variables, "
                  "Gradients, bools, "
                  "integers, enums, and tuples and vectors of them. Pass a float as scalar(x).");
    std::apply([&](const auto&... element) { (take_apart(element, leaves), ...); }, value);
  }
}

// Puts values together again, in the order in which they were taken apart.
class Assembler {
 public:
  explicit Assembler(const Leaves& leaves)
      : tensor_(leaves.tensors.begin()),
        number_(leaves.numbers.begin()),
        variable_(leaves.variables.begin()) {}

  template <typename T>
  T next() {
    if constexpr (std::is_same_v<T, Tensor>) {
      return *tensor_++;
    } else if constexpr (std::is_same_v<T, Variable>) {
      return *variable_++;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return static_cast<T>(*number_++);
    } else if constexpr (std::is_same_v<T, Gradients>) {
      Gradients gradients;
      for (auto left = next<std::size_t>(); left > 0; --left)
        gradients.set(*variable_++, *tensor_++);
      return gradients;
    } else if constexpr (kIsVector<T>) {
      T list;
      for (auto left = next<std::size_t>(); left > 0; --left)
        list.push_back(next<typename T::value_type>());
      return list;
    } else if constexpr (HasLeaves<T>) {
      return std::apply(
          [&](const auto&... like) { return T{next<std::decay_t<decltype(like)>>()...}; },
          T().leaves());
    } else if constexpr (TupleLike<T>) {
      // Braces evaluate from left to right.
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return T{next<std::tuple_element_t<I, T>>()...};
      }(std::make_index_sequence<std::tuple_size_v<T>>());
    }
  }

 private:
  const Tensor* tensor_;
  const std::int64_t* number_;
  const Variable* variable_;
};

template <typename T>
Leaves leaves_of(const T& value) {
  Leaves leaves;
  take_apart(value, leaves);
  return leaves;
}

template <typename T>
T assemble(const Leaves& leaves) {
  return Assembler(leaves).next<T>();
}

using FlatFunction = std::function<Leaves(const Leaves& arguments)>;

template <typename Result, typename... Args>
FlatFunction flatten_function(std::function<Result(Args...)> f) {
  return [f = std::move(f)](const Leaves& flat) {
    const auto arguments = assemble<std::tuple<std::decay_t<Args>...>>(flat);
    Leaves results;
    if constexpr (std::is_void_v<Result>) {
      std::apply(f, arguments);
    } else {
      take_apart(std::apply(f, arguments), results);
    }
    return results;
  };
}

}  // namespace reel::internal
