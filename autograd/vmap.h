#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "reel/autograd/callable.h"

namespace reel {

// For `vmap`.
struct VmapOptions {
  // The axis along which each argument holds its examples, or std::nullopt for one that they all
  // share. Left empty, it is 0 for every argument.
  std::vector<std::optional<std::int64_t>> in_axes = {};
  // The axis along which each result holds them.
  std::int64_t out_axis = 0;
};

namespace internal {

// `ends` gives, for each argument, how many tensors belong to it and to those before it.
Leaves map_over_examples(const FlatFunction& f, Leaves arguments, std::span<const std::size_t> ends,
                         const VmapOptions& options);

}  // namespace internal

// `f`, a function of one example, as a function of a batch of them. It is called once, and each op
// in it runs once for the whole batch. It takes and returns anything that `compile` does.
// Each example gets random draws of its own.
template <typename Function = internal::UnaryFunction>
auto vmap(Function f, VmapOptions options = {}) {
  using namespace internal;
  return transformed<Function>(
      [f = std::move(f), options = std::move(options)]<typename... Args>(const Args&... arguments) {
        using Result = Plain<std::invoke_result_t<const Function&, const Plain<Args>&...>>;
        const FlatFunction flat = [&](const Leaves& examples) {
          return leaves_of<Result>(std::apply(f, assemble<std::tuple<Plain<Args>...>>(examples)));
        };
        Leaves leaves;
        const std::vector<std::size_t> ends = {
            (take_apart<Plain<Args>>(arguments, leaves), leaves.tensors.size())...};
        return assemble<Result>(map_over_examples(flat, std::move(leaves), ends, options));
      });
}

}  // namespace reel
