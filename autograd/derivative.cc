#include "reel/autograd/derivative.h"

namespace reel::internal {

const Derivative* derivative_of(const Op& op) {
  static const DerivativeTable rules = [] {
    DerivativeTable table;
    add_elementwise_rules(table);
    add_linear_rules(table);
    add_row_rules(table);
    return table;
  }();
  return rules.find(op);
}

}  // namespace reel::internal
