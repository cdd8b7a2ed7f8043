#include "reel/autograd/custom_vjp.h"

#include <algorithm>

#include "reel/core/history.h"
#include "reel/core/no_grad.h"
#include "reel/core/ops/creation.h"

namespace reel::internal {
namespace {

Tensors checked_gradients(const Entry& entry, const std::vector<Tensor>& given) {
  if (given.size() != entry.inputs().size()) {
    fail(ErrorKind::kInvalidArgument, "custom_vjp: backward returned ", given.size(),
         " gradients for ", entry.inputs().size(), " arguments");
  }
  Tensors gradients;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Tensor& argument = entry.input(i);
    if (given[i].defined() && type_of(given[i]) != type_of(argument)) {
      fail(given[i].dtype() != argument.dtype() ? ErrorKind::kDTypeMismatch : ErrorKind::kShape,
           "custom_vjp: argument ", i, " is ", type_of(argument), ", but its gradient ",
           type_of(given[i]));
    }
    gradients.push_back(given[i].defined() || !has_history(argument) ? given[i]
                                                                     : zeros_like(argument));
  }
  return gradients;
}

}  // namespace

Tensor CustomFunction::operator()(std::span<const Tensor> arguments) const {
  Tensors detached;
  for (const Tensor& argument : arguments) detached.push_back(without_history(argument));
  Tensor result = forward(detached);
  if (!GradMode::enabled()) return result;
  if (has_history(result)) {
    fail(ErrorKind::kGradient, "custom_vjp: forward captures something that needs a gradient, ",
         "which backward cannot give; pass it as an argument");
  }
  if (std::ranges::none_of(arguments, has_history) || !is_floating(result.dtype())) return result;

  return CustomEntry::attach(arguments, result,
                             [rule = backward](const Entry& entry, const Tensor& d) {
                               Tensors known(entry.inputs().begin(), entry.inputs().end());
                               known.push_back(entry.result());
                               known.push_back(d);
                               return checked_gradients(entry, rule(known));
                             });
}

}  // namespace reel::internal
