#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace reel::internal {

// One member, or one function, of each of `rows`.
template <typename Rows, typename Pick>
auto column(const Rows& rows, Pick pick) {
  std::vector<std::decay_t<std::invoke_result_t<Pick&, decltype(*std::begin(rows))>>> picked;
  picked.reserve(std::size(rows));
  for (const auto& row : rows) picked.push_back(std::invoke(pick, row));
  return picked;
}

}  // namespace reel::internal
