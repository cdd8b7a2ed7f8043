#include "reel/graph/compare.h"

#include <algorithm>
#include <bit>

namespace reel::internal {
namespace {

bool same_constant(const Constant& a, const Constant& b) {
  if (TensorAccess::data(a.tensor) == TensorAccess::data(b.tensor)) return true;
  return type_of(a.tensor) == type_of(b.tensor) &&
         bytes_of(a.tensor, "compile") == bytes_of(b.tensor, "compile");
}

bool same_slot(const VariableSlot& a, const VariableSlot& b) {
  return a.variable.aliases(b.variable) && (a.after == kNoValue) == (b.after == kNoValue);
}

bool same_source(const Draw& a, const Draw& b) {
  return a.generator && b.generator ? a.generator->aliases(*b.generator)
                                    : !a.generator && !b.generator;
}

std::string describe(const Node& node) {
  std::string text(node.op->name);
  for (std::size_t i = 0; i < node.attributes.size(); ++i) {
    std::visit(
        [&](const auto& value) { text += to_text(' ', node.op->attributes[i].name, '=', value); },
        node.attributes[i]);
  }
  return text;
}

}  // namespace

bool same_attributes(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a, b, [](const Attribute& x, const Attribute& y) {
    const double* real = std::get_if<double>(&x);
    const double* other = std::get_if<double>(&y);
    if (real == nullptr || other == nullptr) return x == y;
    return std::bit_cast<std::uint64_t>(*real) == std::bit_cast<std::uint64_t>(*other);
  });
}

std::optional<std::string> find_difference(const GraphData& a, const GraphData& b) {
  if (!std::ranges::equal(a.variables, b.variables, same_slot)) return "it uses other Variables";
  if (!std::ranges::equal(a.draws, b.draws, same_source)) return "it makes other random draws";
  if (!std::ranges::equal(a.constants, b.constants, same_constant)) {
    return "a tensor that it captures or builds has other values";
  }
  for (std::size_t i = 0; i < std::min(a.nodes.size(), b.nodes.size()); ++i) {
    const Node& x = a.nodes[i];
    const Node& y = b.nodes[i];
    if (x.op != y.op || !same_attributes(x.attributes, y.attributes)) {
      return to_text('`', describe(x), "` became `", describe(y), '`');
    }
    if (x.inputs != y.inputs) return to_text('`', describe(x), "` has other inputs");
  }
  if (a.nodes.size() != b.nodes.size()) {
    return to_text("it has ", b.nodes.size(), " ops in place of ", a.nodes.size());
  }
  if (a.results() != b.results()) return "it returns or assigns other values";
  return std::nullopt;
}

}  // namespace reel::internal
