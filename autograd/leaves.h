#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/autograd/members.h"
#include "reel/core/base/small_vector.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/variable.h"

// Turns a function of structured arguments into one of flat lists, which is all that tracing and
// the transforms need.
namespace reel::internal {

// Arguments or results, taken apart. Everything but the tensors' values is fixed by a trace.
struct Leaves {
  SmallVector<Tensor, 4> tensors;
  SmallVector<std::int64_t, 16> numbers;  // Integers, the lengths of lists, and the text of keys.
  SmallVector<Variable, 1> variables;
  SmallVector<double, 1> reals;

  // Whether they differ at most in their tensors and reals, and whether the reals have equal bits.
  bool has_arrangement_of(const Leaves& other) const;
  bool has_reals_of(const Leaves& other) const;
};

// A vector, a string, a Shape or the like.
template <typename T>
concept ListLike = requires(T list, typename T::value_type element) { list.push_back(element); };

template <typename T>
concept MapLike = requires { typename T::mapped_type; };

template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
void take_apart(const T& value, Leaves& leaves);

// In a struct a tensor may be undefined, as an option that was left out is.
template <typename T>
void take_member_apart(const T& member, Leaves& leaves) {
  if constexpr (std::is_same_v<T, Tensor>) {
    take_apart(member.defined(), leaves);
    if (!member.defined()) return;
  }
  take_apart(member, leaves);
}

template <typename T>
void take_apart(const T& value, Leaves& leaves) {
  if constexpr (std::is_same_v<T, Tensor>) {
    leaves.tensors.push_back(value);
  } else if constexpr (std::is_same_v<T, Variable>) {
    leaves.variables.push_back(value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    leaves.numbers.push_back(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    leaves.reals.push_back(static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, const std::type_info*>) {
    leaves.numbers.push_back(std::bit_cast<std::intptr_t>(value));
  } else if constexpr (kIsOptional<T>) {
    take_apart(value.has_value(), leaves);
    if (value) take_apart(*value, leaves);
  } else if constexpr (std::is_same_v<T, Gradients>) {
    take_apart(value.size(), leaves);
    for (const auto& item : value) take_apart(std::tie(item.variable, item.gradient), leaves);
  } else if constexpr (requires { typename T::hasher; }) {
    // Equal hash tables may list their keys in different orders.
    using Sorted = std::map<typename T::key_type, typename T::mapped_type>;
    take_apart(Sorted(value.begin(), value.end()), leaves);
  } else if constexpr (ListLike<T> || MapLike<T>) {
    take_apart(value.size(), leaves);
    for (const auto& element : value) take_apart(element, leaves);
  } else if constexpr (TupleLike<T>) {
    std::apply([&](const auto&... element) { (take_apart(element, leaves), ...); }, value);
  } else {
    static_assert(std::is_aggregate_v<T>,
                  "A compiled or transformed function takes and returns Tensors, Variables, "
                  "Gradients, numbers, enums and strings, and tuples, vectors, maps, optionals and "
                  "plain structs of them. A struct may have no constructor and no base.");
    std::apply([&](const auto&... member) { (take_member_apart(member, leaves), ...); },
               members_of(value));
  }
}

// Puts values together again, in the order in which they were taken apart. Braces evaluate from
// left to right.
class Assembler {
 public:
  explicit Assembler(const Leaves& leaves)
      : tensor_(leaves.tensors.begin()),
        number_(leaves.numbers.begin()),
        variable_(leaves.variables.begin()),
        real_(leaves.reals.begin()) {}

  template <typename T>
  T next() {
    if constexpr (std::is_same_v<T, Tensor>) {
      return *tensor_++;
    } else if constexpr (std::is_same_v<T, Variable>) {
      return *variable_++;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return static_cast<T>(*number_++);
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(*real_++);
    } else if constexpr (std::is_same_v<T, const std::type_info*>) {
      return std::bit_cast<T>(*number_++);
    } else if constexpr (kIsOptional<T>) {
      return next<bool>() ? T(next<typename T::value_type>()) : std::nullopt;
    } else if constexpr (std::is_same_v<T, Gradients>) {
      Gradients gradients;
      for (auto left = next<std::size_t>(); left > 0; --left)
        gradients.set(*variable_++, *tensor_++);
      return gradients;
    } else if constexpr (MapLike<T>) {
      T map;
      for (auto left = next<std::size_t>(); left > 0; --left)
        map.insert(next<std::pair<typename T::key_type, typename T::mapped_type>>());
      return map;
    } else if constexpr (ListLike<T>) {
      T list;
      for (auto left = next<std::size_t>(); left > 0; --left)
        list.push_back(next<typename T::value_type>());
      return list;
    } else if constexpr (TupleLike<T>) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return T{next<std::tuple_element_t<I, T>>()...};
      }(std::make_index_sequence<std::tuple_size_v<T>>());
    } else if constexpr (std::is_aggregate_v<T>) {
      return [&]<typename... Members>(std::type_identity<std::tuple<Members...>>) {
        return T{next_member<std::remove_cvref_t<Members>>()...};
      }(std::type_identity<decltype(members_of(std::declval<T>()))>());
    }
  }

 private:
  template <typename T>
  T next_member() {
    if constexpr (std::is_same_v<T, Tensor>) {
      if (!next<bool>()) return {};
    }
    return next<T>();
  }

  const Tensor* tensor_;
  const std::int64_t* number_;
  const Variable* variable_;
  const double* real_;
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
