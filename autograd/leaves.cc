#include "reel/autograd/leaves.h"

#include <algorithm>
#include <bit>

namespace reel::internal {

bool Leaves::has_arrangement_of(const Leaves& other) const {
  return tensors.size() == other.tensors.size() && numbers == other.numbers &&
         std::ranges::equal(variables, other.variables, &Variable::aliases);
}

bool Leaves::has_reals_of(const Leaves& other) const {
  const auto bits = [](double real) { return std::bit_cast<std::uint64_t>(real); };
  return std::ranges::equal(reals, other.reals, {}, bits, bits);
}

}  // namespace reel::internal
