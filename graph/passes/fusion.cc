#include "reel/graph/passes/fusion.h"

#include <algorithm>
#include <functional>
#include <list>
#include <ranges>

#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

// Bounds the registers and buffers that one kernel needs.
constexpr int kMostFusedOps = 32;
constexpr std::size_t kMostMergedOps = 48;
constexpr std::size_t kMostReductions = 4;

// How many groups may be moved out of the way of one merge.
constexpr std::size_t kMostMoved = 32;

constexpr int kUnread = -1;
constexpr int kStored = -2;

// An elementwise op joins a loop when only that loop reads its result, at the same shape. That
// makes trees, and gives for each node the root of its own.
std::vector<int> find_roots(const Function& graph) {
  std::vector<int> roots(graph.nodes.size());
  std::vector<int> sizes(graph.nodes.size());
  std::vector<int> reader(graph.values.size(), kUnread);
  for (const ValueId result : graph.results()) reader[result] = kStored;

  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    const int loop = reader[node.results[0]];
    const bool joins = node.op->kind == OpKind::kElementwise && loop >= 0 &&
                       sizes[loop] < kMostFusedOps &&
                       loop_shape(graph, node) == loop_shape(graph, graph.nodes[loop]);
    const int root = roots[index] = joins ? loop : index;
    ++sizes[root];
    for (const ValueId input : node.inputs) {
      const bool alone =
          is_loop(node.op->kind) && (reader[input] == kUnread || reader[input] == root);
      reader[input] = alone ? root : kStored;
    }
  }
  return roots;
}

// Merges a tree into an earlier loop of the same kind and shape that reads or makes one of its
// large inputs, which then passes through memory once for both.
class Merger {
 public:
  explicit Merger(const Function& graph)
      : graph_(graph),
        is_dense_(find_dense_values(graph)),
        makers_(graph.values.size(), kNoGroup),
        last_loops_(graph.values.size(), kNoGroup) {}

  void add(const FusedNodes& tree) {
    const int own = static_cast<int>(groups_.size());
    Group& group = groups_.emplace_back(tree, own);
    for (const int node : tree) {
      for (const ValueId input : graph_.nodes[node].inputs) {
        if (std::ranges::none_of(
                tree, [&](int maker) { return graph_.nodes[maker].results[0] == input; }))
          group.inputs.push_back(input);
      }
    }
    const int home = is_loop(root_of(group).op->kind) ? merge(group) : own;
    if (home == own) group.place = order_.insert(order_.end(), own);
    for (const ValueId result : root_of(group).results) makers_[result] = home;
    if (!is_loop(root_of(group).op->kind)) return;
    for (const ValueId input : group.inputs) last_loops_[input] = home;
  }

  std::vector<FusedNodes> finish() && {
    std::vector<FusedNodes> all;
    all.reserve(order_.size());
    for (const int group : order_)
      std::ranges::sort(all.emplace_back(std::move(groups_[group].nodes)));
    return all;
  }

 private:
  static constexpr int kNoGroup = -1;

  struct Group {
    FusedNodes nodes;
    // Groups run in the order of these. One that was moved has that of the group that it now
    // precedes.
    int position;
    ValueIds inputs = {};
    std::size_t trees = 1;
    std::list<int>::iterator place = {};
  };

  const Node& root_of(const Group& group) const { return graph_.nodes[group.nodes.back()]; }

  // Returns the group that has the nodes of `group` afterwards.
  int merge(const Group& group) {
    for (const ValueId input : group.inputs) {
      if (graph_.shape(input) != loop_shape(graph_, root_of(group))) continue;
      for (const int earlier : {makers_[input], last_loops_[input]}) {
        if (earlier == kNoGroup || groups_[earlier].position != earlier ||
            !suit(groups_[earlier], group) || !clear_the_way(earlier, group))
          continue;
        Group& home = groups_[earlier];
        home.nodes.append(group.nodes.begin(), group.nodes.end());
        home.inputs.append(group.inputs.begin(), group.inputs.end());
        ++home.trees;
        return earlier;
      }
    }
    return group.position;
  }

  bool suit(const Group& first, const Group& second) const {
    const Node& a = root_of(first);
    const Node& b = root_of(second);
    if (a.op->kind != b.op->kind || loop_shape(graph_, a) != loop_shape(graph_, b) ||
        first.nodes.size() + second.nodes.size() > kMostMergedOps)
      return false;
    if (a.op->kind == OpKind::kReduction) {
      return a.op == b.op && a.attributes.integers(0) == b.attributes.integers(0) &&
             graph_.type(a.results[0]).dtype == graph_.type(b.results[0]).dtype &&
             first.trees < kMostReductions;
    }
    // The results of one loop share their memory order, which matters little to a matrix.
    return is_dense_[a.results[0]] == is_dense_[b.results[0]] || loop_shape(graph_, a).size() < 3;
  }

  // Whether moving a group earlier costs no memory to speak of, beside a loop of `count` elements.
  bool is_light(const Group& group, std::int64_t count) const {
    const Node& root = root_of(group);
    return root.op->kind == OpKind::kView ||
           (is_loop(root.op->kind) && element_count(loop_shape(graph_, root)) <= count / 2);
  }

  // Moves what `group` needs ahead of group number `home`. Returns false, and moves nothing, if
  // some of that is heavy, or needs `home` itself.
  bool clear_the_way(int home, const Group& group) {
    const Node& root = root_of(group);
    SmallVector<int, 8> between;
    const auto note_makers = [&](const Group& reader, bool may_read_home) {
      return std::ranges::all_of(reader.inputs, [&](ValueId input) {
        const int maker = makers_[input];
        if (maker == home) return may_read_home;
        if (maker == kNoGroup || groups_[maker].position <= home ||
            std::ranges::count(between, maker) > 0)
          return true;
        between.push_back(maker);
        return between.size() <= kMostMoved &&
               is_light(groups_[maker], element_count(loop_shape(graph_, root)));
      });
    };
    if (!note_makers(group, root.op->kind == OpKind::kElementwise)) return false;
    for (std::size_t i = 0; i < between.size(); ++i) {
      if (!note_makers(groups_[between[i]], /*may_read_home=*/false)) return false;
    }
    const std::function<void(int)> move = [&](int index) {
      if (index == kNoGroup || groups_[index].position <= home) return;
      groups_[index].position = home;
      for (const ValueId input : groups_[index].inputs) move(makers_[input]);
      order_.splice(groups_[home].place, order_, groups_[index].place);
    };
    std::ranges::for_each(between, move);
    return true;
  }

  const Function& graph_;
  std::vector<bool> is_dense_;
  std::vector<Group> groups_;
  std::list<int> order_;
  // For each value, the group that makes it, and the latest loop that reads it.
  std::vector<int> makers_;
  std::vector<int> last_loops_;
};

// Whether a node takes inputs in any memory order at no cost, as a reshape that only splits axes
// does.
bool keeps_any_order(const Function& graph, const Node& node) {
  if (node.op != &kReshape) return node.op == &kSlice || node.op == &kConcat;
  const TensorType& input = graph.type(node.inputs[0]);
  Shape reversed = all_axes(input.shape.size());
  std::ranges::reverse(reversed);
  const Layout backwards = Layout::dense(Layout::dense(input).transposed(reversed));
  return backwards.transposed(reversed).reshaped(graph.shape(node.results[0])).has_value();
}

}  // namespace

const Shape& loop_shape(const Function& graph, const Node& node) {
  return graph.shape(node.op->kind == OpKind::kReduction ? node.inputs[0] : node.results[0]);
}

std::vector<bool> find_dense_values(const Function& graph) {
  std::vector<bool> is_dense(graph.values.size());
  for (const ValueId result : graph.results()) is_dense[result] = true;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.op == &kCopy) is_dense[node.results[0]] = true;
    if (is_loop(node.op->kind) || node.op == &kTranspose || node.op == &kBroadcastTo) continue;
    if (keeps_any_order(graph, node) && !is_dense[node.results[0]]) continue;
    for (const ValueId input : node.inputs) is_dense[input] = true;
  }
  return is_dense;
}

std::vector<FusedNodes> fuse_loops(const Function& graph) {
  const std::vector<int> roots = find_roots(graph);
  std::vector<FusedNodes> trees(roots.size());
  Merger merger(graph);
  for (int node = 0; node < std::ssize(roots); ++node) {
    trees[roots[node]].push_back(node);
    if (roots[node] == node) merger.add(trees[node]);
  }
  return std::move(merger).finish();
}

}  // namespace reel::internal
