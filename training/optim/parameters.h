#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reel/core/tensor/variable.h"

// What all that keeps state for parameters shares.
namespace reel::internal {

// Each once. Throws, in the name of `owner`, if there are none or one can have no gradient.
std::vector<Variable> distinct_parameters(std::string_view owner,
                                          const std::vector<Variable>& parameters);

// A Variable that is converted and moved along with `parameter`.
Variable follower_of(const Variable& parameter, const Tensor& value, const std::string& name);

}  // namespace reel::internal
