#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace reel::internal {

// A vector with `f(item)` for each of `items`. `f` may be a pointer to a member.
template <typename Items, typename Callable>
auto map_each(const Items& items, Callable f) {
  std::vector<std::decay_t<std::invoke_result_t<Callable&, decltype(*std::begin(items))>>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(std::invoke(f, item));
  return results;
}

}  // namespace reel::internal
