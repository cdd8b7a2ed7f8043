#include "reel/graph/plan/plan.h"

#include <algorithm>
#include <utility>

namespace reel::internal {

Operand Operand::transposed() const {
  Operand result = *this;
  std::swap(result.layout.shape[-1], result.layout.shape[-2]);
  std::swap(result.layout.strides[-1], result.layout.strides[-2]);
  return result;
}

bool Step::can_fail() const {
  return op->can_fail || std::ranges::any_of(bodies, [](const Plan& body) {
           return std::ranges::any_of(body.steps, &Step::can_fail);
         });
}

Step step_of(const Op& op, const Attributes& attributes, std::span<const Layout* const> inputs,
             std::span<const Layout* const> results) {
  Step step{&op, attributes};
  const Layout& first = *results[0];
  const bool is_elementwise = op.kind == OpKind::kElementwise;
  if (is_elementwise) step.program = {{&op, first.dtype}};
  int buffer = 0;
  for (const Layout* input : inputs) {
    if (is_elementwise) step.program[0].arguments.push_back(buffer);
    step.inputs.push_back({buffer++, is_elementwise ? input->broadcast(first.shape) : *input});
  }
  for (const Layout* result : results) step.results.push_back({buffer++, *result});
  return step;
}

}  // namespace reel::internal
