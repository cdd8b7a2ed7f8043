#include "reel/graph/compare.h"

#include <algorithm>
#include <bit>

#include <absl/hash/hash.h>
#include <absl/types/span.h>

#include "reel/core/ir/primitives.h"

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

// Of two attributes that are not both bodies.
bool same_setting(const Attribute& x, const Attribute& y, Compared compared) {
  if (x.index() != y.index()) return false;
  if (const double* real = std::get_if<double>(&x))
    return std::bit_cast<std::uint64_t>(*real) == std::bit_cast<std::uint64_t>(std::get<double>(y));
  if (compared == Compared::kAll) return x == y;
  if (const Shape* list = std::get_if<Shape>(&x)) return list->size() == std::get<Shape>(y).size();
  return std::holds_alternative<std::int64_t>(x) || x == y;
}

std::optional<std::string> find_difference(const Node& x, const Node& y, Compared compared) {
  const auto changed = [&] { return to_text('`', describe(x), "` became `", describe(y), '`'); };
  if (x.op != y.op || x.results.size() != y.results.size()) return changed();
  for (std::size_t i = 0; i < x.attributes.size(); ++i) {
    if (!std::holds_alternative<Body>(x.attributes[i])) {
      if (!same_setting(x.attributes[i], y.attributes[i], compared)) return changed();
    } else if (const auto inner =
                   find_difference(x.attributes.body(i), y.attributes.body(i), compared)) {
      return to_text("in a ", x.op->name, ", ", *inner);
    }
  }
  if (x.inputs != y.inputs) return to_text('`', describe(x), "` has other inputs");
  if (x.passes_gradient != y.passes_gradient)
    return to_text('`', describe(x), "` moved into or out of a NoGrad");
  return std::nullopt;
}

}  // namespace

std::string describe(const Node& node) {
  std::string text(node.op->name);
  for (std::size_t i = 0; i < node.attributes.size(); ++i) {
    if (std::holds_alternative<Body>(node.attributes[i])) continue;
    std::visit(
        [&](const auto& value) { text += to_text(' ', node.op->attributes[i].name, '=', value); },
        node.attributes[i]);
  }
  return text;
}

bool same_attributes(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a, b, [](const Attribute& x, const Attribute& y) {
    const Body* body = std::get_if<Body>(&x);
    if (body == nullptr || x == y) return same_setting(x, y, Compared::kAll);
    return !find_difference(**body, *std::get<Body>(y));
  });
}

std::size_t hash_of(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, Shape>) {
          return absl::HashOf(absl::MakeConstSpan(value));
        } else if constexpr (std::is_same_v<T, Body>) {
          return value->nodes.size();
        } else {
          return absl::HashOf(value);
        }
      },
      attribute);
}

bool is_idle(const Function& owner, const Node& node) {
  const OpKind kind = node.op->kind;
  if (kind != OpKind::kView && kind != OpKind::kReduction && node.op != &kCopy) return false;
  const TensorType& input = owner.type(node.inputs[0]);
  const TensorType& result = owner.type(node.results[0]);
  if (input.count() != result.count() || input.count() == 0) return false;
  if (kind != OpKind::kView) return true;
  const auto layout = node.op->view(node.attributes, Layout::dense(input), result.shape);
  return layout && layout->is_dense();
}

std::optional<std::string> find_difference(const Function& a, const Function& b,
                                           Compared compared) {
  if (a.inputs.size() != b.inputs.size()) return "it takes other inputs";
  if (!std::ranges::equal(a.variables, b.variables, same_slot)) return "it uses other Variables";
  if (!std::ranges::equal(a.draws, b.draws, same_source)) return "it makes other random draws";
  if (!std::ranges::equal(a.constants, b.constants, same_constant)) {
    return "a tensor that it captures or builds has other values";
  }
  for (std::size_t i = 0; i < std::min(a.nodes.size(), b.nodes.size()); ++i) {
    if (auto difference = find_difference(a.nodes[i], b.nodes[i], compared)) return difference;
  }
  if (a.nodes.size() != b.nodes.size()) {
    return to_text("it has ", b.nodes.size(), " ops in place of ", a.nodes.size());
  }
  const auto same_kind = [](const Value& x, const Value& y) {
    return x.type.dtype == y.type.dtype && x.type.shape.size() == y.type.shape.size();
  };
  if (!std::ranges::equal(a.values, b.values, same_kind))
    return "a value has another dtype or rank";
  if (a.results() != b.results()) return "it returns or assigns other values";
  return std::nullopt;
}

}  // namespace reel::internal
