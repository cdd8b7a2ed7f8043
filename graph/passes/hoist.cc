#include <algorithm>
#include <optional>

#include "reel/core/ops/control/operands.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

// A scan may be there to bound memory, so it stacks no more than this for the sake of its products.
constexpr double kMostNewlyStackedBytes = 256 << 20;

class Hoister {
 public:
  Hoister(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        node_(node),
        loop_(*node.op, node.attributes),
        body_(loop_.body),
        invariant_(body_.values.size(), kNoValue),
        stacked_(body_.values.size(), kNoValue),
        outputs_(body_.results()) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId inner = body_.inputs[i].value;
      (i < loop_.carries ? carries_ : (loop_.is_sequence(i) ? sequences_ : others_))
          .add(inner, node.inputs[i]);
      if (i >= loop_.carries)
        (loop_.is_sequence(i) ? stacked_ : invariant_)[inner] = node.inputs[i];
    }
  }

  // Emits the loop with the work around it, and returns the values that stand for its results.
  ValueIds run() && {
    for (const Node& inner : body_.nodes) {
      if (!hoist_invariant(inner) && !loop_.is_while) hoist_over_turns(inner);
    }
    std::vector<Sunk> sums;
    for (std::size_t carry = 0; carry < loop_.carries && !loop_.is_while; ++carry) {
      if (std::optional<Sunk> sum = sink_sum(carry)) sums.push_back(*std::move(sum));
    }

    ValueIds results = emit_loop();
    for (const auto& [carry, terms] : sums) {
      for (const Node& term : terms)
        results[carry] = rewriter_.emit(kAdd, {results[carry], over_all_turns(term)});
    }
    results.resize(node_.results.size());
    return results;
  }

 private:
  // Values of the body, and those of the graph that the loop passes for them.
  struct Passed {
    void add(ValueId its_inner, ValueId its_outer) {
      inner.push_back(its_inner);
      outer.push_back(its_outer);
    }

    ValueIds inner;
    ValueIds outer;
  };

  // The terms of a carry's sum that are added after the loop.
  struct Sunk {
    std::size_t carry;
    std::vector<Node> terms;
  };

  // A kWhile may take no turn, and must then not fail for what it would have computed.
  bool hoist_invariant(const Node& inner) {
    ValueIds operands;
    for (const ValueId input : inner.inputs) operands.push_back(invariant_[input]);
    if (std::ranges::count(operands, kNoValue) > 0) return false;
    if (loop_.is_while && (inner.op->can_fail || inner.op->is_control)) return false;
    const ValueIds results = rewriter_.emit_like(body_, inner, operands);
    for (std::size_t i = 0; i < results.size(); ++i) {
      invariant_[inner.results[i]] = results[i];
      // The body keeps a view, which as an operand would have to be copied.
      if (inner.op->kind != OpKind::kView) others_.add(inner.results[i], results[i]);
    }
    return true;
  }

  Shape stacked_shape(ValueId inner) const { return joined({{loop_.turns}, body_.shape(inner)}); }

  // The rows of a matrix in every turn, as one matrix.
  ValueId all_rows(ValueId inner) {
    const Shape& shape = body_.shape(inner);
    return rewriter_.reshape(stacked_[inner], {element_count({loop_.turns, shape[0]}), shape[1]});
  }

  bool may_stack(std::initializer_list<ValueId> values) {
    double bytes = newly_stacked_bytes_;
    for (const ValueId value : values) {
      if (!is_stacked(value))
        bytes += static_cast<double>(loop_.turns) *
                 std::max(static_cast<double>(body_.type(value).bytes()), 1.0);
    }
    if (bytes <= kMostNewlyStackedBytes) newly_stacked_bytes_ = bytes;
    return bytes <= kMostNewlyStackedBytes;
  }

  bool is_stacked(ValueId value) const {
    return stacked_[value] != kNoValue ||
           std::find(outputs_.begin() + loop_.carries, outputs_.end(), value) != outputs_.end();
  }

  bool is_matrix_product(const Node& inner) const {
    return inner.op == &kMatmul && body_.shape(inner.results[0]).size() == 2;
  }

  void hoist_over_turns(const Node& inner) {
    if (inner.inputs.empty() || stacked_[inner.inputs[0]] == kNoValue) return;
    const ValueId result = inner.results[0];
    if (inner.op == &kReshape) {
      stacked_[result] = rewriter_.reshape(stacked_[inner.inputs[0]], stacked_shape(result));
    } else if (is_matrix_product(inner) && !inner.attributes.flag(0) &&
               invariant_[inner.inputs[1]] != kNoValue && may_stack({result})) {
      const ValueId product = rewriter_.emit(
          kMatmul, {all_rows(inner.inputs[0]), invariant_[inner.inputs[1]]}, inner.attributes);
      stacked_[result] = rewriter_.reshape(product, stacked_shape(result));
      sequences_.add(result, stacked_[result]);
    }
  }

  // The node that makes a value which only one other reads.
  const Node* sole_maker(ValueId value) const {
    return uses_[value] == 1 && invariant_[value] == kNoValue && makers_[value] >= 0
               ? &loop_.body.nodes[makers_[value]]
               : nullptr;
  }

  // Whether the sum of a term over the turns is the same op on its operands' stacks. So it is for
  // the gradient of a weight, and for that of a bias, which is not worth a stack of its own.
  bool can_sink(const Node& term) {
    if (std::ranges::any_of(term.inputs,
                            [&](ValueId input) { return invariant_[input] != kNoValue; }))
      return false;
    if (term.op == &kSum) {
      return body_.shape(term.inputs[0]).size() == 2 && term.attributes.integers(0) == Shape{0} &&
             is_stacked(term.inputs[0]);
    }
    return is_matrix_product(term) && term.attributes.flag(0) && !term.attributes.flag(1) &&
           may_stack({term.inputs[0], term.inputs[1]});
  }

  // For a carry that the body only adds to, it takes out of the sum the terms that `can_sink`.
  std::optional<Sunk> sink_sum(std::size_t carry) {
    const ValueId total = carries_.inner[carry];
    const Shape shape = body_.shape(total);
    ValueIds terms;
    for (ValueIds waiting = {outputs_[carry]}; !waiting.empty();) {
      const ValueId value = waiting.back();
      waiting.pop_back();
      if (body_.shape(value) != shape) return std::nullopt;
      const Node* maker = sole_maker(value);
      if (maker != nullptr && maker->op == &kAdd) {
        waiting.append(maker->inputs.begin(), maker->inputs.end());
      } else {
        terms.push_back(value);
      }
    }
    if (uses_[total] != 1 || std::ranges::count(terms, total) != 1) return std::nullopt;

    Sunk sunk{carry, {}};
    ValueIds kept;
    for (const ValueId term : terms) {
      const Node* maker = sole_maker(term);
      if (maker == nullptr || !can_sink(*maker)) {
        if (term != total) kept.push_back(term);
        continue;
      }
      sunk.terms.push_back(*maker);
      for (const ValueId factor : maker->inputs) {
        if (!is_stacked(factor)) outputs_.push_back(factor);
      }
    }
    if (sunk.terms.empty()) return std::nullopt;
    outputs_[carry] = total;
    for (const ValueId term : kept) {
      const Value like = body_.values[total];
      body_.nodes.push_back(
          {&kAdd, {}, {outputs_[carry], term}, {body_.add_value(like.type, like.device)}});
      outputs_[carry] = body_.nodes.back().results[0];
    }
    return sunk;
  }

  ValueId over_all_turns(const Node& term) {
    ValueIds operands;
    for (const ValueId input : term.inputs) operands.push_back(all_rows(input));
    return rewriter_.emit(*term.op, operands, term.attributes);
  }

  // A carry that no turn changes any more is left out, and its first value stands for its last.
  ValueIds emit_loop() {
    Passed all;
    ValueIds outputs;
    ValueIds results;
    Node loop{node_.op};
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Value value = body_.values[outputs_[i]];
      if (i < loop_.carries && outputs_[i] == carries_.inner[i] && !loop_.is_while) {
        others_.add(carries_.inner[i], carries_.outer[i]);
        results.push_back(carries_.outer[i]);
        continue;
      }
      if (i < loop_.carries) all.add(carries_.inner[i], carries_.outer[i]);
      outputs.push_back(outputs_[i]);
      results.push_back(rewriter_.graph().add_value(
          {value.type.dtype, i < loop_.carries ? value.type.shape : stacked_shape(outputs_[i])},
          value.device));
      loop.results.push_back(results.back());
      if (i >= loop_.carries) stacked_[outputs_[i]] = results.back();
    }
    const std::size_t carries = all.inner.size();
    for (const Passed* more : {&sequences_, &others_}) {
      for (std::size_t i = 0; i < more->inner.size(); ++i) all.add(more->inner[i], more->outer[i]);
    }
    loop.attributes =
        loop_.with(as_body(extract(body_, all.inner, outputs)), carries, sequences_.inner.size());
    loop.inputs = std::move(all.outer);
    if (!loop.results.empty()) rewriter_.keep(std::move(loop));
    return results;
  }

  static std::vector<int> find_makers(const Function& body) {
    std::vector<int> makers(body.values.size(), -1);
    for (int index = 0; index < std::ssize(body.nodes); ++index) {
      for (const ValueId result : body.nodes[index].results) makers[result] = index;
    }
    return makers;
  }

  Rewriter& rewriter_;
  const Node& node_;
  Loop loop_;
  Function body_;
  std::vector<int> uses_ = count_uses(body_);
  std::vector<int> makers_ = find_makers(body_);
  // For each value of the body, the graph's value that equals it in every turn, and that which
  // holds it for all the turns.
  std::vector<ValueId> invariant_;
  std::vector<ValueId> stacked_;
  ValueIds outputs_;
  Passed carries_;
  Passed sequences_;
  Passed others_;
  double newly_stacked_bytes_ = 0;
};

}  // namespace

void hoist_from_loops(Function& graph) {
  Rewriter::run(graph, [](Rewriter& rewriter, Node& node) {
    const bool takes_turns = Loop::is_one(*node.op) && Loop(*node.op, node.attributes).turns != 0;
    return takes_turns ? Hoister(rewriter, node).run() : ValueIds();
  });
}

}  // namespace reel::internal
