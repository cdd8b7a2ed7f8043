#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "reel/core/ir/function.h"

// Lets one plan serve every value of a C++ real argument. Such an argument reaches a trace as some
// of its `scalar` nodes, which the plan then takes as inputs.
namespace reel::internal {

// Positions among a Function's nodes.
using FreeNumbers = std::set<std::size_t>;

// The `scalar` nodes that hold one of `reals`.
FreeNumbers numbers_equal_to(const Function& graph, std::span<const double> reals);

// The `scalar` nodes in which two graphs differ, or nothing if they differ in any other way.
std::optional<FreeNumbers> differing_numbers(const Function& a, Function b);

// `graph` with further inputs in place of those nodes, and the tensors to give it for them.
Function with_numbers_as_inputs(Function graph, const FreeNumbers& free);
std::vector<Tensor> values_of_numbers(const Function& graph, const FreeNumbers& free);

}  // namespace reel::internal
