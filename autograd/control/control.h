#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "reel/autograd/callable.h"

// Loops and branches that a graph holds as they are. They work eagerly and compiled, under every
// transform and inside one another.
//
// Each calls its functions once, on tensors that have no values, as `compile` does. A function may
// capture tensors and Variables, assign Variables and draw random numbers. A carry, an `x`, a `y`
// and the result of a branch may be anything that `compile` takes, but only their tensors can
// change.
namespace reel {

struct ScanOptions {
  // Whether to start from the last position. Each `y` still stands at the position of its `x`.
  bool reverse = false;
};

struct WhileOptions {
  // It is an error if the condition still holds after this many turns. Reverse mode needs a limit,
  // and in a compiled function takes time and memory in proportion to it.
  std::optional<std::int64_t> max_turns = {};
};

namespace internal {

// A carry with the `y` of one turn, or with those of all the turns.
struct CarryAndY {
  Leaves carry;
  Leaves y;
};

using FlatTurn = std::function<CarryAndY(const Leaves& carry, const Leaves& x)>;

// Without a count, the turns are those of `xs`.
CarryAndY scan_leaves(const FlatTurn& turn, const Leaves& carry, const Leaves& xs,
                      std::optional<std::int64_t> count, bool reverse);
Leaves while_leaves(const FlatFunction& condition, const FlatFunction& body, const Leaves& carry,
                    const WhileOptions& options);
Leaves cond_leaves(const Tensor& predicate, const std::function<Leaves()>& if_true,
                   const std::function<Leaves()>& if_false);

// `scan_leaves` for a `turn(carry, x)` that gives the pair of a Carry and a `y`.
template <typename Carry, typename Turn>
auto typed_scan(const Turn& turn, const Carry& carry, const Leaves& xs,
                std::optional<std::int64_t> count, bool reverse) {
  using Pair = decltype(turn(carry, xs));
  static_assert(TupleLike<Pair>, "The function must return the pair of the next carry and a y.");
  using Y = Plain<std::tuple_element_t<1, Pair>>;
  const auto flat = [&](const Leaves& state, const Leaves& x) {
    const auto [next, y] = turn(assemble<Carry>(state), x);
    return CarryAndY{leaves_of<Carry>(next), leaves_of<Y>(y)};
  };
  const CarryAndY last = scan_leaves(flat, leaves_of(carry), xs, count, reverse);
  return std::pair(assemble<Carry>(last.carry), assemble<Y>(last.y));
}

}  // namespace internal

// A loop over the first axis of `xs`. `f(carry, x)` returns the pair of the next carry and a `y`,
// and the result is the pair of the last carry and each `y` stacked along a new first axis:
//
//   auto [total, running] = scan([](Tensor sum, Tensor x) { return std::pair(sum + x, sum + x); },
//   zero, xs);
template <typename Function, typename Carry, typename Xs>
auto scan(const Function& f, const Carry& carry, const Xs& xs, const ScanOptions& options = {}) {
  using namespace internal;
  const auto turn = [&](const Plain<Carry>& state, const Leaves& x) {
    return call_spreading(f, state, assemble<Plain<Xs>>(x));
  };
  return typed_scan<Plain<Carry>>(turn, carry, leaves_of<Plain<Xs>>(xs), {}, options.reverse);
}

// A loop of `count` turns. `f(carry)` returns the next carry, and the result is the last. If it
// returns the pair of that and a `y`, the result is a pair as that of `scan` is.
template <typename Function = internal::UnaryFunction, typename Carry>
auto repeat_n(std::int64_t count, const Function& f, const Carry& carry) {
  using namespace internal;
  using State = Plain<Carry>;
  const auto turn = [&](const State& state, const Leaves& /*x*/) {
    return call_spreading(f, state);
  };
  if constexpr (std::convertible_to<decltype(turn(carry, {})), State>) {
    const auto without_y = [&](const State& state, const Leaves& x) {
      return std::pair(State(turn(state, x)), std::tuple());
    };
    return typed_scan<State>(without_y, carry, {}, count, /*reverse=*/false).first;
  } else {
    return typed_scan<State>(turn, carry, {}, count, /*reverse=*/false);
  }
}

// Replaces the carry by `body(carry)` for as long as `condition(carry)`, a tensor of one bool,
// holds. Returns the last carry.
template <typename Condition, typename Function = internal::UnaryFunction, typename Carry>
auto while_loop(const Condition& condition, const Function& body, const Carry& carry,
                const WhileOptions& options = {}) {
  using namespace internal;
  using State = Plain<Carry>;
  const auto next = [&](const Leaves& state) {
    return leaves_of<State>(call_spreading(body, assemble<State>(state)));
  };
  return assemble<State>(
      while_leaves(flatten_first<State>(condition), next, leaves_of<State>(carry), options));
}

// `if_true(args...)` if `predicate`, a tensor of one bool, holds, and otherwise
// `if_false(args...)`. Only that one is computed. Both must give the same shapes and dtypes, or
// both return nothing.
template <typename IfTrue = internal::UnaryFunction, typename IfFalse = internal::UnaryFunction,
          typename... Args>
auto cond(const Tensor& predicate, const IfTrue& if_true, const IfFalse& if_false,
          const Args&... args) {
  using namespace internal;
  using Result = Plain<decltype(if_true(args...))>;
  const auto flat = [&](const auto& branch) {
    return [&] {
      if constexpr (std::is_void_v<Result>) {
        branch(args...);
        return Leaves();
      } else {
        return leaves_of<Result>(branch(args...));
      }
    };
  };
  return assemble<Result>(cond_leaves(predicate, flat(if_true), flat(if_false)));
}

}  // namespace reel
