#include "reel/graph/trace/fingerprint.h"

#include <algorithm>
#include <vector>

#include <absl/hash/hash.h>

#include "reel/core/ir/primitives.h"
#include "reel/graph/compare.h"

namespace reel::internal {
namespace {

// Hashes each value's elements in row-major order, whatever its shape.
class Fingerprinter {
 public:
  explicit Fingerprinter(const Function& function)
      : function_(function), hashes_(function.values.size()) {
    for (std::size_t i = 0; i < function.inputs.size(); ++i)
      hashes_[function.inputs[i].value] = absl::HashOf(i, 'i');
    for (std::size_t i = 0; i < function.draws.size(); ++i)
      hashes_[function.draws[i].value] = absl::HashOf(i, 'd');
    for (const VariableSlot& slot : function.variables)
      hashes_[slot.before] = absl::HashOf(&state_of(slot.variable));
    for (const auto& [value, tensor] : function.constants)
      hashes_[value] = absl::HashOf(tensor.dtype(), bytes_of(tensor, "trace"));
    for (const Node& node : function.nodes) add(node);
  }

  std::size_t of_results() const {
    std::size_t hash = 0;
    for (const Port& output : function_.outputs)
      hash = absl::HashOf(hash, with_shape(output.value));
    for (const VariableSlot& slot : function_.variables) {
      if (slot.after != kNoValue)
        hash += absl::HashOf(hashes_[slot.before], with_shape(slot.after));
    }
    return absl::HashOf(hash, function_.draws.size());
  }

 private:
  std::size_t with_shape(ValueId value) const {
    const TensorType& type = function_.type(value);
    return absl::HashOf(type.count() == 0 ? 0 : hashes_[value], type.dtype, hash_of(type.shape));
  }

  // Leading axes of extent 1 are left out, since broadcasting adds them.
  std::size_t as_broadcast(ValueId value) const {
    const Shape& shape = function_.shape(value);
    const auto* first =
        std::ranges::find_if(shape, [](std::int64_t extent) { return extent != 1; });
    return absl::HashOf(hashes_[value], hash_of(Shape(first, shape.end())));
  }

  // Whether an axis of extent 1 is among those reduced makes no difference.
  std::size_t of_reduction(const Node& node) const {
    const Shape& shape = function_.shape(node.inputs[0]);
    std::size_t hash = hashes_[node.inputs[0]];
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != 1)
        hash =
            absl::HashOf(hash, shape[axis], std::ranges::count(node.attributes.integers(0), axis));
    }
    return hash;
  }

  std::size_t of_operands(const Node& node) const {
    if (node.op->kind == OpKind::kReduction) return of_reduction(node);
    const bool broadcasts = node.op->kind == OpKind::kElementwise || node.op == &kBroadcastTo;
    std::size_t hash = 0;
    for (const ValueId input : node.inputs)
      hash = absl::HashOf(hash, broadcasts ? as_broadcast(input) : with_shape(input));
    for (const Attribute& attribute : node.attributes) {
      const Body* body = std::get_if<Body>(&attribute);
      hash = absl::HashOf(hash, body != nullptr ? fingerprint(**body) : hash_of(attribute));
    }
    return hash;
  }

  // The input that fills the whole result of a join, or of a slice's gradient.
  const ValueId* only_part(const Node& node) const {
    if (node.op != &kConcat && node.op != &kUnslice) return node.inputs.end();
    const Shape& whole = function_.shape(node.results[0]);
    if (node.op == &kUnslice && node.attributes.integer(3) < 0 && node.attributes.integer(4) > 1)
      return node.inputs.end();
    return std::ranges::find_if(node.inputs,
                                [&](ValueId input) { return function_.shape(input) == whole; });
  }

  void add(const Node& node) {
    const ValueId* same = is_idle(function_, node) ? node.inputs.begin() : only_part(node);
    if (same != node.inputs.end()) {
      hashes_[node.results[0]] = hashes_[*same];
      return;
    }
    const std::size_t operands = of_operands(node);
    for (std::size_t i = 0; i < node.results.size(); ++i)
      hashes_[node.results[i]] = absl::HashOf(node.op, operands, i);
  }

  const Function& function_;
  std::vector<std::size_t> hashes_;
};

}  // namespace

std::size_t fingerprint(const Function& function) { return Fingerprinter(function).of_results(); }

}  // namespace reel::internal
