#include "reel/autograd/rules/derivative.h"

namespace reel::internal {
namespace {

std::vector<void (*)(DerivativeTable&)>& rule_files() {
  static std::vector<void (*)(DerivativeTable&)> files;
  return files;
}

}  // namespace

void register_rules(void (*add)(DerivativeTable& table)) { rule_files().push_back(add); }

const Derivative* derivative_of(const Op& op) {
  static const DerivativeTable rules = [] {
    DerivativeTable table;
    for (const auto add : rule_files()) add(table);
    return table;
  }();
  return op.run_on_host != nullptr ? user_derivative(op) : rules.find(op);
}

Tensors checked_derivatives(std::string_view rule, const std::vector<Tensor>& given,
                            std::span<const Tensor> tensors) {
  if (given.size() != tensors.size()) {
    fail(ErrorKind::kInvalidArgument, rule, " returned ", given.size(), " derivatives for ",
         tensors.size(), " tensors");
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const TensorType& expected = type_of(tensors[i]);
    if (given[i].defined() && type_of(given[i]) != expected) {
      fail(mismatch_kind(type_of(given[i]), expected), rule, " returned ", type_of(given[i]),
           " for tensor ", i, ", which is ", expected);
    }
  }
  return {given.begin(), given.end()};
}

}  // namespace reel::internal
