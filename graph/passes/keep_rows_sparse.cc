#include <algorithm>
#include <cmath>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "reel/core/dispatch/apply.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/conversion.h"
#include "reel/graph/fused/sparse_rows.h"
#include "reel/graph/passes/passes.h"
#include "reel/graph/passes/rewriter.h"

namespace reel::internal {
namespace {

// A table with fewer rows than this to each that is written is left dense.
constexpr std::int64_t kLeastSparsity = 4;

// How far back a dense expression is followed, so as to compute only some of its rows.
constexpr int kDeepestExpression = 12;

// Beside each value that is zero but for some rows, it computes those rows. Whichever of the two
// nothing reads is pruned afterwards. A row is one position of the first axis.
class SparseRows {
 public:
  explicit SparseRows(const Function& graph) : graph_(graph) {
    for (const auto& [value, tensor] : graph.constants) {
      if (tensor.rank() == 0 && is_floating(tensor.dtype())) numbers_[value] = read_number(tensor);
    }
  }

  ValueIds visit(Rewriter& rewriter, const Node& node) {
    rewriter_ = &rewriter;
    if (node.op == &kScatterAdd) {
      note_scatter(node);
    } else if (node.op == &kReshape) {
      note_reshape(node);
    } else if (node.op->kind == OpKind::kReduction) {
      return reduced(node);
    } else if (node.op->kind == OpKind::kElementwise && !note_elementwise(node) &&
               (node.op == &kAdd || node.op == &kSubtract)) {
      return added(node);
    }
    return {};
  }

 private:
  // No two rows that are not zero have the same index. The indices have been checked.
  struct Rows {
    ValueId values;
    ValueId indices;
  };

  std::optional<Rows> rows_of(ValueId value) const {
    const auto found = rows_.find(value);
    return found != rows_.end() ? std::optional(found->second) : std::nullopt;
  }

  // NaN unless the value is a constant of rank 0.
  double number_of(ValueId value) const {
    const auto found = numbers_.find(value);
    return found != numbers_.end() ? found->second : NAN;
  }

  ValueId as_matrix(ValueId value) const {
    const Shape shape = graph_.shape(value);
    return rewriter_->reshape(value, {shape[0], element_count(shape) / shape[0]});
  }

  // `rows`, with the axes of `like` after the first.
  ValueId shaped_like(ValueId rows, ValueId like) const {
    return rewriter_->reshape(rows, with_extent(graph_.shape(like), 0, graph_.shape(rows)[0]));
  }

  // Notes that `table` is the sum of `values` at `indices`, if that is sparse enough.
  bool note_merged(ValueId table, ValueId values, ValueId indices) {
    const Attributes extent = {graph_.shape(table)[0]};
    if (graph_.shape(values)[0] > extent.integer(0) / kLeastSparsity ||
        !runs_in_plans({kMergeRows, extent, graph_.types_of({values, indices})},
                       graph_.values[table].device))
      return false;
    const ValueId merged = rewriter_->emit(kMergeRows, {as_matrix(values), indices}, extent);
    rows_[table] = {shaped_like(merged, table), indices};
    return true;
  }

  void note_scatter(const Node& node) {
    const ValueId table = node.results[0];
    const TensorType type = graph_.type(table);
    if (type.shape.size() != 2 || graph_.shape(node.inputs[1])[1] != 1 ||
        graph_.type(node.inputs[0]).count() == 0 || !is_floating(type.dtype))
      return;
    note_merged(table, node.inputs[0],
                rewriter_->emit(kCheckIndices, {node.inputs[1]}, {type.shape[0], /*adds=*/true}));
  }

  void note_reshape(const Node& node) {
    const std::optional<Rows> x = rows_of(node.inputs[0]);
    const Shape& shape = graph_.shape(node.results[0]);
    if (x && !shape.empty() && shape[0] == graph_.shape(node.inputs[0])[0])
      rows_[node.results[0]] = {shaped_like(x->values, node.results[0]), x->indices};
  }

  ValueIds reduced(const Node& node) {
    const std::optional<Rows> x = rows_of(node.inputs[0]);
    if (!x || node.op == &kProd) return {};
    if (std::ranges::count(node.attributes.integers(0), 0) == 0) {
      rows_[node.results[0]] = {rewriter_->emit(*node.op, {x->values}, node.attributes),
                                x->indices};
      return {};
    }
    const bool ignores_zeros =
        node.op == &kSum || (node.op == &kMax && rewriter_->producer(node.inputs[0], kAbs));
    return ignores_zeros ? ValueIds{rewriter_->emit(*node.op, {x->values}, node.attributes)}
                         : ValueIds();
  }

  // Whether an elementwise op gives 0 wherever its inputs with these indices are 0.
  bool keeps_zeros(const Node& node, ValueId indices) const {
    const auto is_zero = [&](std::size_t i) {
      const std::optional<Rows> rows = rows_of(node.inputs[i]);
      return rows ? rows->indices == indices && has_rows(node.inputs[i], node.results[0])
                  : number_of(node.inputs[i]) == 0;
    };
    const auto is_finite = [&](std::size_t i) { return std::isfinite(number_of(node.inputs[i])); };
    const auto is_among = [&](std::initializer_list<const Op*> ops) {
      return std::ranges::count(ops, node.op) > 0;
    };
    if (is_among({&kNegative, &kAbs, &kChain, &kCast})) return is_zero(0);
    if (is_among({&kAdd, &kSubtract, &kNotEqual})) return is_zero(0) && is_zero(1);
    if (node.op == &kBitwiseAnd) return is_zero(0) || is_zero(1);
    if (node.op == &kMultiply) return (is_zero(0) || is_finite(0)) && (is_zero(1) || is_finite(1));
    return node.op == &kWhere && (is_zero(0) || is_zero(1)) && is_zero(2);
  }

  // Whether an input of an elementwise op differs from one row of its result to the next.
  bool has_rows(ValueId input, ValueId result) const {
    return graph_.shape(input).size() == graph_.shape(result).size() && graph_.shape(input)[0] > 1;
  }

  bool note_elementwise(const Node& node) {
    for (const ValueId input : node.inputs) {
      const std::optional<Rows> rows = rows_of(input);
      if (!rows || !has_rows(input, node.results[0]) || !keeps_zeros(node, rows->indices)) continue;
      rows_[node.results[0]] = {computed_at(node, rows->indices, 0), rows->indices};
      return true;
    }
    return false;
  }

  // The rows of an elementwise op's result that the indices name.
  ValueId computed_at(const Node& node, ValueId indices, int depth) {
    ValueIds inputs;
    for (const ValueId input : node.inputs)
      inputs.push_back(has_rows(input, node.results[0]) ? read_at(input, indices, depth) : input);
    return rewriter_->emit(*node.op, inputs, node.attributes);
  }

  ValueId read_at(ValueId value, ValueId indices, int depth) {
    if (const std::optional<Rows> rows = rows_of(value); rows && rows->indices == indices)
      return rows->values;
    if (const auto known = read_.find({value, indices}); known != read_.end()) return known->second;
    const auto written = sums_.find({value, indices});
    const std::optional<Node> maker =
        written != sums_.end() ? written->second : rewriter_->producer(value);
    const ValueId rows =
        maker && maker->op->kind == OpKind::kElementwise && depth < kDeepestExpression
            ? computed_at(*maker, indices, depth + 1)
            : shaped_like(rewriter_->emit(kReadRows, {as_matrix(value), indices}), value);
    return read_[{value, indices}] = rows;
  }

  ValueIds added(const Node& node) {
    const bool swaps = node.op == &kAdd && !rows_of(node.inputs[1]);
    const ValueId other = node.inputs[swaps ? 1 : 0];
    const ValueId sparse = node.inputs[swaps ? 0 : 1];
    const std::optional<Rows> rows = rows_of(sparse);
    if (!rows || graph_.shape(other) != graph_.shape(sparse)) return {};
    const ValueId values =
        node.op == &kSubtract ? rewriter_->emit(kNegative, {rows->values}) : rows->values;
    const std::optional<Rows> more = rows_of(other);
    if (more && graph_.type(more->indices).dtype == graph_.type(rows->indices).dtype) {
      const Attributes down = {std::int64_t{0}};
      const ValueId all = rewriter_->emit(kConcat, {more->values, values}, down);
      if (note_merged(node.results[0], all,
                      rewriter_->emit(kConcat, {more->indices, rows->indices}, down)))
        return {};
    }
    const ValueIds inputs = {as_matrix(other), as_matrix(values), rows->indices};
    const ValueId sum = shaped_like(rewriter_->emit(kWriteRows, inputs, {/*adds=*/true}), other);
    sums_.emplace(std::pair(sum, rows->indices), node);
    return {sum};
  }

  const Function& graph_;
  Rewriter* rewriter_ = nullptr;
  absl::flat_hash_map<ValueId, Rows> rows_;
  absl::flat_hash_map<ValueId, double> numbers_;
  // The sum that each write stands for, by its result and its indices. Those rows of it are
  // computed apart, so that a write which is only read there can be pruned.
  absl::flat_hash_map<std::pair<ValueId, ValueId>, Node> sums_;
  absl::flat_hash_map<std::pair<ValueId, ValueId>, ValueId> read_;  // By the value and the indices.
};

}  // namespace

void keep_rows_sparse(Function& graph) {
  if (std::ranges::count(graph.nodes, &kScatterAdd, &Node::op) == 0) return;
  SparseRows rows(graph);
  Rewriter::run(graph, [&](Rewriter& rewriter, Node& node) { return rows.visit(rewriter, node); });
}

}  // namespace reel::internal
