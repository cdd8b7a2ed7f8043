#include "reel/training/optim/parameters.h"

#include "reel/core/base/fail.h"
#include "reel/core/base/map_each.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/state.h"

namespace reel::internal {

std::vector<Variable> distinct_parameters(std::string_view owner,
                                          const std::vector<Variable>& parameters) {
  if (parameters.empty()) fail(ErrorKind::kInvalidArgument, owner, ": there are no parameters");
  const auto named = map_each(parameters, [&](const Variable& parameter) {
    if (!is_inexact(parameter.dtype())) {
      fail(ErrorKind::kDTypeMismatch, owner, ": parameter \"", parameter.name(), "\" is ",
           parameter.dtype());
    }
    return NamedVariable{parameter.name(), parameter};
  });
  return map_each(without_aliases(named), &NamedVariable::variable);
}

Variable follower_of(const Variable& parameter, const Tensor& value, const std::string& name) {
  Variable variable(value, {.trainable = false, .name = name});
  state_of(variable).follow(&state_of(parameter));
  return variable;
}

}  // namespace reel::internal
